"""liblazytensor through ctypes, with numpy arrays in and out."""

import ctypes as c
import functools
import math
import os
from pathlib import Path

import ggml
import ml_dtypes
import numpy as np

BUILD = Path(os.environ.get("LT_BUILD", Path(__file__).resolve().parents[2] / "build"))
FAKE_DRIVER = BUILD / "tests" / "fake-cuda" / ".libs" / "libcuda.so.1"

# These four are in the order of their C enums, from 1.
DTYPES = {
    name: np.dtype(numpy_type)
    for name, numpy_type in {
        "BOOL": "?", "U8": "u1", "I8": "i1", "U16": "u2", "I16": "i2", "U32": "u4", "I32": "i4",
        "U64": "u8", "I64": "i8", "F16": "f2", "BF16": ml_dtypes.bfloat16, "F32": "f4",
        "F64": "f8", "C64": "c8", "C128": "c16",
        "F8_E4M3": ml_dtypes.float8_e4m3fn, "F8_E5M2": ml_dtypes.float8_e5m2,
        "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz, "F8_E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
        "F8_E8M0": ml_dtypes.float8_e8m0fnu, "F6_E2M3": ml_dtypes.float6_e2m3fn,
        "F6_E3M2": ml_dtypes.float6_e3m2fn, "F4": ml_dtypes.float4_e2m1fn,
    }.items()
}  # fmt: skip
OPS = """neg abs sign square relu floor ceil trunc round reciprocal sqrt rsqrt exp expm1 log log1p
    log2 log10 sin cos tan asin acos atan tanh sigmoid erf not is_nan is_inf is_finite add sub mul
    floor_div mod pow min max div atan2 eq ne lt le gt ge and or xor where clamp""".split()  # noqa: SIM905
REDUCTIONS = """sum product mean variance deviation min max argmin argmax dot cosine
    distance""".split()  # noqa: SIM905
ISAS = ["portable", "avx2", "avx512"]
# And these from 0.
ORDERS = ["sequential", "shuffle", "blocks"]
TAILS = ["keep", "drop", "pad"]

EVERY_DTYPE = [*DTYPES, "BYTES", *ggml.QUANTISED]
NAMES = {dtype: name for name, dtype in DTYPES.items()}
PACKED_BITS = {"F6_E2M3": 6, "F6_E3M2": 6, "F4": 4}
KEEP_DIMS, UNBIASED, EQUAL_NAN, DESCENDING = 1, 2, 4, 8
FIELD_PACKED = LOADER_NO_MAP = 1
FIELD_SATURATE = 32
FIELD_UNPAIRED = 2
FIELD_ORDERED = LOADER_UNGUARDED = 1 << 16
P, SIZE, INT, U32, I64, U64, F64 = (
    c.c_void_p, c.c_size_t, c.c_int, c.c_uint32, c.c_int64, c.c_uint64, c.c_double,
)  # fmt: skip


def number(names, name):
    return list(names).index(name) + 1 if name else 0


def dtype_number(name):
    return number(EVERY_DTYPE, name)


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


def sized(kind, **fields):
    return kind(size=c.sizeof(kind), **fields)


Failure = struct(code=INT, message=c.c_char * 1020)
Device = struct(type=INT, index=INT)
Arg = struct(tensor=P, dtype=INT, real=F64, integer=I64)
Layout = struct(size=SIZE, dtype=INT, rank=U32, shape=P, strides=P, itemsize=U64)
WrapOpts = struct(size=SIZE, device=Device, release=P, release_arg=P, flags=U64)
ContextOpts = struct(
    size=SIZE, staging=U64, engine=INT, threads=U32, depth=U32, files=U32, isa=INT, reserved=U32
)
ComputeOpts = struct(size=SIZE, context=P, stream=P, dest=P, flags=U64, dtype=INT, reserved=U32)
LoadItem = struct(source=P, dest=P, dtype=INT, device=Device, reserved=U32)
LoadOpts = struct(
    size=SIZE, context=P, device=Device, stream=P, alloc=P, arg=P, flags=U64, dtype=INT, zero=U32
)
StatsOpts = struct(size=SIZE, context=P, stream=P, flags=U64)
Stats = struct(
    size=SIZE,
    **dict.fromkeys(["count", "nan", "inf", "zeros", "negative", "positive"], U64),
    **dict.fromkeys(["min", "max", "mean", "std", "bin_start", "bin_width"], F64),
    bins=U64 * 128,
)
FileOpts = struct(size=SIZE, context=P, name=P, release=P, release_arg=P, raw=P, raw_offset=U64)
Field = struct(
    size=SIZE, name=c.c_char_p, shards=c.POINTER(P), count=SIZE, window=U64, stride=U64,
    offsets=c.POINTER(P), max_length=U64, pad_multiple=U64, pad=Arg, scale=Arg, shift=Arg,
    flags=U64, dtype=INT, reserved=U32,
)  # fmt: skip
DatasetOpts = struct(size=SIZE, context=P, copy_bytes=U64, cache_bytes=U64)
LoaderOpts = struct(
    size=SIZE, batch_size=U64, seed=U64, indices=P, block_size=U64, device=Device, stream=P,
    flags=U64, order=INT, tail=INT, rank=U32, world=U32, depth=U32, blocks_mixed=U32,
)  # fmt: skip
HOST, GPU = Device(0, 0), Device(1, 0)


class Error(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


@functools.cache
def library():
    return c.CDLL(BUILD / ".libs" / "liblazytensor.so")


def to_c(arg):
    """Every integer goes as 64 bits, which the narrower parameters take the low half of."""
    if isinstance(arg, (int, np.integer)):
        return I64(int(arg))
    if isinstance(arg, float):
        return F64(arg)
    if isinstance(arg, (str, Path)):
        return os.fsencode(arg)
    return c.byref(arg) if hasattr(arg, "_fields_") and not isinstance(arg, (Arg, Device)) else arg


def get(name, result, *args):
    function = getattr(library(), f"lt_{name}")
    function.restype = result
    return function(*map(to_c, args))


def call(name, *args):
    """Call a function whose last parameter is its struct lt_error."""
    failure = Failure()
    ret = get(name, INT, *args, failure)
    if ret < 0:
        assert failure.code == ret
        raise Error(-ret, failure.message.decode())
    return ret


def make(name, *args):
    out = P()
    call(name, c.byref(out), *args)
    return out


def counted(kind, values):
    """An array and its length, as two arguments."""
    if values is None:
        return None, 0
    return (kind * len(values))(*(getattr(v, "_as_parameter_", v) for v in values)), len(values)


def arg(value):
    if isinstance(value, Tensor):
        return Arg(tensor=value._as_parameter_)
    if isinstance(value, float):
        return Arg(dtype=dtype_number("F64"), real=value)
    return Arg(dtype=dtype_number("U64" if value >= 2**63 else "I64"), integer=value)


def to_bytes(array):
    """As stored: packed codes fill each byte from its lowest bit."""
    raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    bits = PACKED_BITS.get(NAMES[array.dtype])
    if not bits:
        return raw
    spread = np.unpackbits(raw[:, None], axis=1, count=bits, bitorder="little")
    return np.packbits(spread, bitorder="little")


def unpack(raw, bits):
    spread = np.unpackbits(raw, bitorder="little").reshape(-1, bits)
    return np.packbits(spread, axis=1, bitorder="little")


class Tensor:
    """Owns one reference, and keeps alive whatever memory it was lent."""

    def __init__(self, handle, lent=None):
        self._as_parameter_ = handle
        self.lent = lent
        self.unref = library().lt_tensor_unref
        rank = get("tensor_rank", U32, self)
        self.shape = tuple(get("tensor_shape", c.POINTER(I64), self)[:rank])
        self.strides = tuple(get("tensor_strides", c.POINTER(I64), self)[:rank])
        self.dtype = EVERY_DTYPE[get("tensor_dtype", INT, self) - 1]

    def __del__(self):
        self.unref(self._as_parameter_)

    def view(self, name, *args):
        return Tensor(make(f"tensor_{name}", self, *args), self.lent)

    def parts(self, name, count, *args):
        out = (P * count)()
        call(f"tensor_{name}", out, self, *args, count)
        return [Tensor(P(handle), self.lent) for handle in out]

    def ask(self, name, *others):
        return get(f"tensor_{name}", c.c_bool, self, *others)

    def numpy(self):
        """A copy. Host memory is read here, by address and strides, and not by the library."""
        dtype = DTYPES[self.dtype]
        if not math.prod(self.shape):
            return np.empty(self.shape, dtype)
        if get("tensor_device", Device, self).type == GPU.type:
            return self.view("load", None).numpy()
        count = 1 + sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))
        bits = PACKED_BITS.get(self.dtype, 8 * dtype.itemsize)
        start = c.cast(make("tensor_data", self), c.POINTER(c.c_uint8))
        raw = np.ctypeslib.as_array(start, (count * bits // 8,))
        strides = [
            step * dtype.itemsize * (n > 1)
            for n, step in zip(self.shape, self.strides, strict=True)
        ]
        return np.ndarray(
            self.shape, dtype, unpack(raw, bits) if bits < 8 else raw, 0, strides
        ).copy()


def wrap(raw, dtype, shape, strides=None, read_only=False):
    """A tensor on the memory of a numpy array."""
    (shape, rank), (strides, _) = counted(I64, shape), counted(I64, strides)
    layout = sized(
        Layout,
        dtype=dtype_number(dtype),
        rank=rank,
        shape=c.cast(shape, P),
        strides=c.cast(strides, P),
    )
    opts = sized(WrapOpts, flags=read_only)
    return Tensor(make("tensor_wrap", P(raw.ctypes.data), raw.nbytes, layout, opts), raw)


def open_tensor(path, name=None):
    file = make("file_open", path, None)
    try:
        return Tensor(make("file_tensor", file, name) if name else make("file_tensor_at", file, 0))
    finally:
        get("file_unref", None, file)


def open_tensors(paths, name=None, raw=None, raw_offset=0):
    """raw is the dtype and the shape of files with no header."""
    opts, out, count = sized(FileOpts, raw_offset=raw_offset), c.POINTER(P)(), SIZE()
    if raw:
        shape, rank = counted(I64, raw[1])
        layout = sized(Layout, dtype=dtype_number(raw[0]), rank=rank, shape=c.cast(shape, P))
        opts.raw = c.addressof(layout)
    paths = counted(c.c_char_p, [os.fsencode(path) for path in paths])
    call("tensors_open", c.byref(out), c.byref(count), *paths, name, opts)
    tensors = [borrowed(handle) for handle in out[: count.value]]
    get("tensors_free", None, out, count)
    return tensors


def borrowed(handle):
    return Tensor(P(get("tensor_ref", P, P(handle)))) if handle else None


def field(name, shards, offsets=None, dtype=None, **options):
    for key in options.keys() & {"pad", "scale", "shift"}:
        options[key] = arg(options[key])
    (shards, count), (offsets, _) = counted(P, shards), counted(P, offsets)
    options.update(shards=shards, count=count, offsets=offsets, dtype=dtype_number(dtype))
    return sized(Field, name=name.encode(), **options)


class Dataset:
    """Each field is a dict of the members of struct lt_field."""

    def __init__(self, backend, copy_bytes=0, cache_bytes=0, **fields):
        self.unref, self._as_parameter_ = library().lt_dataset_unref, None
        self.fields, self.device = fields, backend.device
        array = counted(Field, [field(name, **members) for name, members in fields.items()])
        limits = {"copy_bytes": copy_bytes, "cache_bytes": cache_bytes}
        opts = sized(DatasetOpts, context=backend.context, **limits)
        self._as_parameter_ = make("dataset_new", *array, opts)

    def __del__(self):
        self.unref(self._as_parameter_)

    def __len__(self):
        return get("dataset_samples", U64, self)


class Batch:
    """Its tensors outlive the library's batch, which this frees."""

    def __init__(self, handle, names):
        size = get("batch_size", SIZE, handle)
        self.indices = get("batch_indices", c.POINTER(I64), handle)[:size]
        self.padding = get("batch_padding", SIZE, handle)
        self.tensors = {name: borrowed(get("batch_tensor", P, handle, name)) for name in names}
        self.lengths = {name: borrowed(get("batch_lengths", P, handle, name)) for name in names}
        get("batch_free", None, handle)


class Loader:
    """A context manager. Iterating gives what is left of the epoch."""

    def __init__(self, dataset, order="sequential", tail="keep", indices=None, **options):
        options.update(order=ORDERS.index(order), tail=TAILS.index(tail), device=dataset.device)
        opts = sized(LoaderOpts, indices=indices and indices._as_parameter_, **options)
        self.dataset = dataset
        self._as_parameter_ = make("loader_new", dataset, opts)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        get("loader_free", None, self)

    def __iter__(self):
        handle = P()
        while call("loader_next", self, 60_000, c.byref(handle)):
            yield Batch(handle, self.dataset.fields)

    def seek(self, epoch, position=0):
        call("loader_seek", self, U64(epoch), U64(position))

    def save(self):
        state = c.create_string_buffer(256)
        size = get("loader_save", SIZE, self, state)
        return state.raw[:size]

    def restore(self, state):
        call("loader_restore", self, state, len(state))


class Backend:
    """A context and a device, to put tensors on and compute with."""

    def __init__(self, isa=None, device=HOST, threads=3):
        opts = sized(ContextOpts, isa=number(ISAS, isa), threads=threads, staging=32 << 20)
        self.context = make("context_new", opts)
        self.device = device
        self.is_gpu = device is GPU

    def close(self):
        get("context_unref", None, self.context)

    def put(self, array, misaligned=False):
        stored = to_bytes(array)
        raw = np.empty(stored.size + misaligned, np.uint8)[int(misaligned) :]
        raw[:] = stored
        tensor = wrap(raw, NAMES[array.dtype], array.shape)
        return self.load(tensor) if self.is_gpu else tensor

    def load(self, source, dtype=None, dest=None, saturate=False):
        item = LoadItem(source._as_parameter_, dest and dest._as_parameter_, dtype_number(dtype))
        opts = sized(LoadOpts, context=self.context, device=self.device, flags=saturate << 5)
        load, out = make("load_start", item, 1, opts), P()
        try:
            call("load_next", load, 60_000, None, c.byref(out))
        finally:
            get("load_free", None, load)
        return Tensor(out, dest and dest.lent)

    def opts(self, dest=None, dtype=None, flags=0):
        dest, dtype = dest and dest._as_parameter_, dtype_number(dtype)
        return sized(ComputeOpts, context=self.context, dest=dest, dtype=dtype, flags=flags)

    def call(self, name, *args, **opts):
        return call(name, *args, self.opts(**opts))

    def make(self, name, *args, **opts):
        # The result may be a reference to one of these.
        return Tensor(make(name, *args, self.opts(**opts)), (args, opts))

    def map(self, op, *values, **opts):
        if len(values) == 1:
            return self.make("unary", number(OPS, op), *values, **opts)
        name = "binary" if len(values) == 2 else "ternary"
        return self.make(name, number(OPS, op), *map(arg, values), **opts)

    def reduce(self, op, *tensors, dims=None, **opts):
        name = "reduce" if len(tensors) == 1 else "reduce_pair"
        return self.make(name, number(REDUCTIONS, op), *tensors, *counted(INT, dims), **opts)

    def stats(self, tensor):
        out = sized(Stats)
        call("tensor_stats", out, tensor, sized(StatsOpts, context=self.context, flags=4))
        return out
