# SPDX-License-Identifier: MIT
"""seeds.py FOLDER [TARGET...]: inputs for targets.c to start from, the same each time."""

import io
import json
import struct
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash

sys.path.append(str(Path(__file__).parents[1] / "cli"))
sys.path.append(str(Path(__file__).parents[1] / "python"))
import scaled
import spec

SEPARATOR = b"\n~~\n"
Seeds = Iterator[bytes]


def parts(*pieces: bytes) -> bytes:
    return SEPARATOR.join(pieces)


def noise(size: int) -> bytes:
    return bytes(i * 37 % 101 for i in range(size))


def ramp(dtype: Any, *shape: int) -> Any:
    return np.arange(int(np.prod(shape))).astype(dtype).reshape(shape)


def npy_of(array: Any, version: tuple[int, int] = (1, 0)) -> bytes:
    out = io.BytesIO()
    np.lib.format.write_array(out, array, version)
    return out.getvalue()


def zip_of(members: dict[str, bytes], method: int = zipfile.ZIP_STORED, big: bool = False) -> bytes:
    out, usual = io.BytesIO(), vars(zipfile)["ZIP64_LIMIT"]
    vars(zipfile)["ZIP64_LIMIT"] = 1 if big else usual
    with zipfile.ZipFile(out, "w") as archive:
        archive.comment = b"a comment" * big
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    vars(zipfile)["ZIP64_LIMIT"] = usual
    return out.getvalue()


def as_parts(members: dict[str, bytes]) -> bytes:
    return parts(
        *(piece for name, content in members.items() for piece in (name.encode(), content))
    )


ARRAYS = {"a.npy": npy_of(ramp("<f4", 2, 3)), "é/b.npy": npy_of(ramp(">i2", 3, 4).T), "note": b"hi"}
MODEL = safetensors.numpy.save({"w": ramp("f2", 9, 16), "b": ramp("i8", 3)}, {"format": "np"})


def npy() -> Seeds:
    record = np.dtype([(("title", "é"), "<i4", (2, 1)), ("inner", [("s", "S3"), ("t", "M8[ns]")])])
    arrays = [ramp(code, 2, 3) for code in ("?", "u1", ">i4", "<f2", ">f8", ">c8", "U2", "g")]
    arrays += [ramp("f4", 3, 2, 4).T, ramp("f4"), ramp("i8", 0, 5), np.zeros(2, record)]
    for i, array in enumerate(arrays):
        data = npy_of(array, (i % 3 + 1, 0))
        start, end = data.index(b"{"), data.index(b"\n", 12)
        yield parts(data[:8], data[start:end].rstrip(), data[end + 1 :])
    yield npy_of(ramp("f4", 2))
    yield parts(b"\x93NUMPY\1\0", b"{u'descr':'|O','fortran_order':False,'shape':(2L,)}", b"")


def npz() -> Seeds:
    yield as_parts(ARRAYS)
    yield zip_of({})
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        yield zip_of(ARRAYS, method)
        yield zip_of(ARRAYS, method, big=True)
    yield zip_of({"x?.npy": ARRAYS["a.npy"] + b"after"}).replace(b"x?", b"x\x82")

    plain = ARRAYS["a.npy"]
    data = bytearray(zip_of({"z.npy": spec.zstd_frame(plain, checksum=False)}))
    entry = data.index(b"PK\1\2")
    struct.pack_into("<H4xI", data, entry + 10, 93, zlib.crc32(plain))
    struct.pack_into("<I", data, entry + 24, len(plain))
    yield bytes(data)


def safetensors_() -> Seeds:
    yield MODEL
    for dtype, bits in (("BF16", 16), ("F8_E4M3", 8), ("F4", 4), ("F6_E2M3", 6), ("C64", 64)):
        header = {
            "__metadata__": {"k": 'é\U0001f600"\n'},
            "last": ["BOOL", [], [bits, bits + 1]],
            "x": {"dtype": dtype, "shape": [2, 4], "data_offsets": [0, bits]},
            "none": {
                "dtype": "?",
                "shape": [0],
                "data_offsets": [0, 0],
                "z": [-1.5e-9, {"a": None}],
            },
        }
        yield parts(b"", json.dumps(header).encode(), noise(bits + 1))
    state = {"version": 2, "ties": {"head": "w", "é": "w", "w": "x", "y": "z"}, "root": [1]}
    for text in (json.dumps(state), json.dumps(state, sort_keys=True)):
        data = safetensors.numpy.save({"w": ramp("f2", 2)}, {"lazytensor.state": text})
        yield parts(b"", data[8:-4], data[-4:])


def index() -> Seeds:
    shards = safetensors.numpy.save({"w": ramp("f4", 2), "v": ramp("u1", 1)}), zip_of(ARRAYS)
    owners = {"w": "a", "v": "./a", "a": "b", "absent": "b"}
    metadata = {"total_size": 9, "text": "é", "more": [1.5, {"x": None}]}
    yield parts(json.dumps({"metadata": metadata, "weight_map": owners}).encode(), *shards)
    yield parts(b'\xef\xbb\xbf{"weight_map":\r\n{"w": "a", "b": "b"}}', shards[0], MODEL)


def folder_() -> Seeds:
    yield parts(b'{"transformers_weights": "a", "b": [NaN, -Infinity, "\\""]}', b"a", b"b.pt")
    yield parts(b"{}", b"model-1-of-2.safetensors", b"model-2-of-2.safetensors")
    yield parts(b"{}", b"model.fp16.safetensors", b"pytorch_model.bin.ltz.index.fp16.json")
    yield parts(b"{}", b"optimizer.pt", b"consolidated.01.pth.zst")


def config_() -> Seeds:
    yield b'{"a": 1, "b": {"c": [1e-5, NaN, -Infinity, [null, true]], "d": {}}, "a": "\\u00e9\\n"}'
    yield b'\xef\xbb\xbf{"a": [{"b": "\\""}, {}, []], "": -99999999999999999999}\r\n'


def tokens() -> Seeds:
    for magic, version, dtype in ((20240520, 1, "<u2"), (20240801, 7, "<u4")):
        yield struct.pack("<3I1012x", magic, version, 9) + ramp(dtype, 9).tobytes()
    for code, width, modes in ((8, 2, b""), (4, 4, b"\0\1\0"), (1, 1, b"")):
        header = b"MMIDIDX\0\0" + struct.pack("<QB2Q", 1, code, 3, 2)
        tables = struct.pack("<3i5q", 4, 0, 5, 0, 4 * width, 4 * width, 0, 3)
        yield parts(noise(9 * width), header + tables + modes)
    for code, width in ((9, 4), (6, 4), (7, 8)):
        header = b"MMIDIDX\0\0" + struct.pack("<QBQ", 1, code, 3)
        yield parts(noise(9 * width), header + struct.pack("<3i3q", 0, 4, 5, 0, 0, 4 * width))


def ltz() -> Seeds:
    start = 8 + int.from_bytes(MODEL[:8], "little")
    head, body = (start, 1, 0, 0, 0, MODEL[:start]), len(MODEL) - start
    yield spec.ltz([head, (body, 1, 0, 0, 0, MODEL[start:])])
    for width in (1, 2, 4, 8):
        plane = spec.zstd_frame(b"\1\2" * 200, checksum=False, sized=False)
        size = 400 * width + width - 1
        data = npy_of(ramp("u1", size))
        stored = plane + noise(400) * (width > 1) + plane * (width - 2) + noise(width - 1)
        method = width, int(width > 2), 16 * (width > 2), (1 << width) - 1 & ~2
        yield spec.ltz([(128, 1, 0, 0, 0, data[:128]), (size, *method, stored)])


def zst() -> Seeds:
    skippable = struct.pack("<2I", 0x184D2A50, 3) + b"abc"
    for data in (MODEL, npy_of(np.zeros((300, 500), "u1").T), zip_of(ARRAYS, zipfile.ZIP_DEFLATED)):
        yield spec.zstd_frame(data)
        yield spec.zstd_frame(data, checksum=False, sized=False)
        yield skippable + spec.zstd_frame(data[:40], False) + spec.zstd_frame(data[40:], False)
    # One raw block, whose content mutations can change.
    for data in (MODEL, zip_of(ARRAYS)):
        yield b"\x28\xb5\x2f\xfd\0\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def ltsum() -> Seeds:
    growing = npy_of(ramp("u2", 40, 8))
    for data in (MODEL, zip_of(ARRAYS), next(ltz()), next(zst())):
        yield parts(spec.ltsum(data, block=64), data)
    for version in 1, 2:
        other = MODEL[:-40] + bytes(range(40))
        yield parts(spec.ltsum(MODEL, block=16, version=version), other)
    yield parts(spec.ltsum(growing, growing=1), growing + b"uncommitted")
    marked = growing.ljust(4096, b"\0") + spec.end_mark(len(growing), 4096)
    yield parts(spec.ltsum(growing, growing=2), marked)
    yield parts(spec.ltsum_with_records([bytes(2**21 + n) for n in (1, 9, 70000)]), growing)


def state() -> Seeds:
    for order, mixed, block in ((0, 0, 0), (1, 0, 0), (2, 3, 8)):
        data = b"LTcursor" + struct.pack("<H2BI5QI", 1, order, 0, mixed, 5, 2, 93, 100, block, 0)
        yield bytes([order + 12]) + data + struct.pack("<I", zlib.crc32(data))
        # A mixture's, whose checksums the target repairs.
        head = b"LTcursor" + struct.pack(
            "<H2BI5Q2I", 2, order, 0, mixed, 5, 2, 93, 200, block, 2, 0
        )
        fingerprint = xxhash.xxh3_64_intdigest(bytes(64))
        entries = (struct.pack("<4Q2I", fingerprint, 100, 100, 246, i, 0) for i in range(2))
        yield bytes([order + 228]) + head + struct.pack("<Q2I", 493, 0, 0) + b"".join(entries)


def gguf_of(
    pairs: dict[str, tuple[int, Any]], tensors: list[tuple[int, list[int], int]], order: str = "<"
) -> bytes:
    """Of values as (type, value), and tensors as (type, dimensions, bytes)."""

    def text(value: str) -> bytes:
        return struct.pack(order + "Q", len(value.encode())) + value.encode()

    def encode(kind: int, value: Any) -> bytes:
        if kind == 9:
            items = b"".join(encode(value[0], item) for item in value[1])
            return struct.pack(order + "IQ", value[0], len(value[1])) + items
        return text(value) if kind == 8 else struct.pack(order + "BbHhIif?..Qqd"[kind], value)

    align, data = pairs.get("general.alignment", (4, 32))[1], b""
    out = b"GGUF" + struct.pack(order + "I2Q", 3, len(tensors), len(pairs))
    for key, (kind, value) in pairs.items():
        out += text(key) + struct.pack(order + "I", kind) + encode(kind, value)
    for kind, dims, size in tensors:
        layout = f"{order}I{len(dims)}QIQ"
        out += text(f"t{kind}") + struct.pack(layout, len(dims), *dims, kind, len(data))
        data += noise(size) + bytes(-size % align)
    return out + bytes(-len(out) % align) + data


def gguf() -> Seeds:
    # Bytes in a block, by type.
    small = {2: 18, 3: 20, 6: 22, 7: 24, 8: 34, 9: 36, 20: 18, 39: 17}
    large = {10: 84, 11: 110, 12: 144, 13: 176, 14: 210, 15: 292, 16: 66, 23: 136, 35: 66}
    values: dict[str, tuple[int, Any]] = {f"k{k}": (k, 1) for k in (*range(8), 10, 11, 12)}
    arrays = {
        "general.alignment": (4, 8),
        "name": (8, "é"),
        "words": (9, (8, ["a", "", "bc"])),
        "nested": (9, (9, [(5, [1, -2]), (9, [(8, ["x"])]), (6, [])])),
    }
    for order in "<>":
        yield gguf_of(values, [(0, [3, 2], 24), (30, [], 2), (99, [4], 4)], order)
        yield gguf_of(arrays, [(1, [2, 1, 2, 2], 16), (27, [0], 0)], order)
        for elements, kinds in ((32, small), (256, large)):
            for kind, size in kinds.items():
                yield gguf_of({}, [(kind, [elements, 2], 2 * size)], order)
    split = [
        {"split.no": (2, n), "split.count": (2, 2), "split.tensors.count": (5, 2)} for n in (0, 1)
    ]
    yield parts(gguf_of(split[0], [(0, [2], 8)]), gguf_of(split[1], [(8, [32], 34)]))


def onnx() -> Seeds:
    from onnx import TensorProto, helper, numpy_helper

    def graph(tensors: list[Any], nodes: Any = (), **more: Any) -> Any:
        return helper.make_graph(nodes, "g", [], [], tensors, **more)

    def model(main: Any, **more: Any) -> bytes:
        proto = helper.make_model(main, ir_version=8, **more)
        helper.set_model_props(proto, {"key": "value"})
        return bytes(proto.SerializeToString())

    for kind in (1, 3, 7, 9, 10, 11, 13, 14, 22, 23, 25):
        array = ramp(helper.tensor_dtype_to_np_dtype(kind), 2, 3)
        typed = helper.make_tensor("typed", kind, array.shape, array.flatten())
        yield model(graph([numpy_helper.from_array(array, "raw"), typed]))
    w = numpy_helper.from_array(ramp("f4", 2), "w")
    values: dict[str, Any] = {"value": w, "value_floats": [1.0, 2.0], "value_ints": range(120, 140)}
    nodes = [helper.make_node("Constant", [], [key], **{key: v}) for key, v in values.items()]
    yield model(graph([], nodes), functions=[helper.make_function("d", "f", [], [], nodes, [])])
    branch = helper.make_node("If", [], ["y"], then_branch=graph([w]), else_branch=graph([w]))
    sparse = helper.make_sparse_tensor(w, numpy_helper.from_array(ramp("i8", 2)), [9])
    yield model(graph([], [branch], sparse_initializer=[sparse]))
    for kind, length in ((1, "24"), (21, "3")):
        outside = TensorProto(name="x", data_type=kind, dims=[6], data_location="EXTERNAL")
        for key, text in {"location": "./data", "offset": "4", "length": length}.items():
            outside.external_data.add(key=key, value=text)
        yield parts(model(graph([outside, w])), noise(32))


def pickle() -> Seeds:
    import checkpoints

    yield from checkpoints.legacy()


def torch() -> Seeds:
    import checkpoints

    for i, data in enumerate(checkpoints.zipped()):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: archive.read(name) for name in archive.namelist() if "/." not in name}
        yield as_parts(members)
        if i == 0:
            yield data
            yield zip_of(members, zipfile.ZIP_DEFLATED)
            yield as_parts({**members, "archive/byteorder": b"big"})
            yield as_parts({**members, "archive/constants.pkl": b"\x80\2)."})


def scaled_() -> Seeds:
    weights = [
        scaled.fp8((3, 4, 5), (3, 4, 1), "", "scale"),
        scaled.fp8_blocks((5, 7), (2, 3)),
        scaled.fp8_blocks((2, 64), (1, 32), powers=True),
        scaled.packed((9, 40), 3, 8, zeros=True, order=True),
        scaled.packed((2, 3, 32), 4, 16),
        scaled.mxfp4(),
        scaled.gpt_oss("_"),
        scaled.nvfp4(modelopt=True),
        scaled.awq(8, 16, 4),
        scaled.gptq(3, 32, 32, 16, order=True),
        scaled.gptq(4, 16, 8, 8),
    ]
    state = {"version": 1, "ties": {"fd.qweight": "fc.qweight", "fd.scales": "fc.scales"}}
    state["root"] = {"dict": [[name, {"tensor": name}] for name in weights[-1].stored]}
    for weight in weights:
        metadata = {"lazytensor.state": json.dumps(state)} if weight is weights[-1] else None
        config = json.dumps({"quantization_config": weight.config}).encode()
        yield parts(config, *scaled.header_and_data(weight.stored, metadata))


def bundle() -> Seeds:
    import checkpoints

    files = {
        "d/a.pt": next(iter(checkpoints.zipped())),
        "d/a.pth": next(iter(checkpoints.legacy())),
        "d/e/b.safetensors": MODEL,
        "c.gguf": gguf_of({}, [(0, [2], 8)]),
        "n.npz": zip_of(ARRAYS, zipfile.ZIP_DEFLATED),
    }
    folder = {
        "m/config.json": b"{}",
        "m/tf_model.h5": b"\x89HDF",
        "m/._a.pt": b"",
        "x/data.pkl": b"",
    }
    folder |= {f"m/model-{i}-of-2.safetensors": MODEL for i in (1, 2)}
    for members in (
        *({name: data} for name, data in files.items()),
        files,
        folder,
        folder | ARRAYS,
    ):
        yield as_parts(members)
        yield zip_of(members, zipfile.ZIP_DEFLATED)
    for method in zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED:
        yield zip_of({"agent.zip": zip_of(files)}, method)


def arrow() -> Seeds:
    import pyarrow as pa

    def written(new: Any, column: Any) -> bytes:
        others = {
            "text": pa.array(["a text that is not inlined", "", "c"], pa.string_view()),
            "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
            "y": [{"a": 1}] * 3,
        }
        table, out = pa.table({**others, "x": column}), io.BytesIO()
        with new(out, table.schema) as writer:
            writer.write_table(table, max_chunksize=2)
        return out.getvalue()

    state = json.dumps({"_data_files": [{"filename": "a"}, {"filename": "b"}]}).encode()
    for column in (
        pa.array([[1, 2], [], [3]], pa.list_(pa.int32())),
        pa.array([[[True, False]], [], [[True, True]]], pa.large_list(pa.list_(pa.bool_(), 2))),
        pa.array([[1.5, 2]] * 3, pa.list_(pa.float32(), 2)),
        pa.array([[1], [2, None], None]),
    ):
        files = [written(new, column) for new in (pa.ipc.new_stream, pa.ipc.new_file)]
        yield from (*files, parts(state, *files))


def dcp() -> Seeds:
    import distributed

    for files in distributed.folders():
        yield parts(*files)


def ranks() -> Seeds:
    import distributed

    for files in distributed.rank_files():
        yield parts(*files)


def views() -> Seeds:
    for i in range(12):
        for strides in ((1, 3000, 40), (0, 1, 1), (9000, 20, 1)):
            yield struct.pack("=4BI3I8x3I8x", i % 6, 3, i % 2, i // 6, 5, 7, 9, 20, *strides)


def hub() -> Seeds:
    link = b'<http://h/a>; rel="prev", <http://h/a?cursor=1>; rel="next"'
    replies = [
        b'[{"type": "file", "path": "d/a"}, {"type": "directory", "path": "d/e"}]',
        b'{"format_version": 1, "files": {"d/a": {}, "d/e/f": {}}, "sha": "%s"}' % (b"a" * 40),
    ]
    for name in b"o/n", b"datasets/o/n@a%2Fb/./d/", b"o/n@refs/pr/1/d/a":
        yield from (SEPARATOR.join([name, link, b"d", reply]) for reply in replies)


def listing() -> Seeds:
    items = (
        "<Contents><Key>d/a+%2B&amp;&#233;&#x41;.npy</Key></Contents>"
        "<Contents><Key>d/../x</Key></Contents>"
        "<CommonPrefixes><Prefix>d/e/</Prefix></CommonPrefixes>"
    )
    more = "<IsTruncated>true</IsTruncated><NextContinuationToken>a&lt;</NextContinuationToken>"
    for rest in "", more, "<EncodingType>url</EncodingType>":
        yield f"<ListBucketResult>{items}{rest}</ListBucketResult>".encode()


def profile() -> Seeds:
    yield b'\xef\xbb\xbf[profile "p"]\r\nkey = 1\ns3 =\n  key = 2\n# key = 3\n[p] ; x\nKEY=4'


def headers() -> Seeds:
    yield b'HTTP/1.1 206 OK\r\ncontent-range: bytes 0-9/100\r\nRateLimit: "a";r=0;t=5\r\n'
    yield b"Content-Range: bytes 0-9223372036854775806/9223372036854775807\n"


def url() -> Seeds:
    yield b"cannot open 'https://u:p%40@[::1]:80/a%20b?sig=1#f': s3://k:a/b@c/d?e, hf://a/b@c"
    yield b"http://u:p@h/a?b"


def cgroup() -> Seeds:
    v1 = rb"7 6 0:3 /a\040b /c/cpu rw shared:1 - cgroup cgroup rw,cpuacct,cpu"
    v2 = b"8 6 0:4 / /c rw - cgroup2 none rw\n9 6 0:4 /../.. /d rw - cgroup2 none rw\n"
    yield SEPARATOR.join([b"3:cpu,cpuacct:/a b/c/d\n0::/\n", v1, b"150000 100000\n"])
    yield SEPARATOR.join([b"0::/../a:b\n", v2, b"anon 1\nactive_file 4096\ninactive_file 0\n"])
    yield SEPARATOR.join([b"0::/a/b\n", v2, b"max\n"])


def cache() -> Seeds:
    for used in 0, 60_000, 2**64 - 1:
        state = bytes(range(136)) + struct.pack("<Q", used)
        for at, cut in (8, 0), (9000, 0), (0, 13_000):
            choices = struct.pack("<5H", 12_000, 4000, 5000, at, cut)
            yield SEPARATOR.join([choices + b"patch", state, b"another block"])


def upload() -> Seeds:
    bodies = [
        "<InitiateMultipartUploadResult><UploadId>a+b&amp;&#47;</UploadId></Initiate",
        "<CompleteMultipartUploadResult><ETag>&quot;ab-2&#x22;</ETag></Complete",
        "<Error><Code>SlowDown</Code></Error>",
    ]
    yield from (SEPARATOR.join([b'HTTP/1.1 200\r\netag: W/"a"\r\n', it.encode()]) for it in bodies)


def patterns() -> Seeds:
    for key in rb"q_proj", rb"layers\.\d+\.(?:q|[^k-v])_\w*?", rb"^(a|.*)+.q?_proj$":
        yield SEPARATOR.join([key, b"layers.12.q_proj"])


MAKERS: list[Callable[[], Seeds]] = [npy, npz, safetensors_, index, tokens, ltz, zst, ltsum, state]
MAKERS += [folder_, gguf, onnx, pickle, torch, bundle, scaled_, arrow, views, hub]
MAKERS += [listing, profile, headers, url, cgroup, dcp, ranks, config_]
MAKERS += [cache, upload, patterns]


def main(folder: str, *targets: str) -> None:
    makers = {maker.__name__.rstrip("_"): maker for maker in MAKERS}
    for target in targets or makers:
        Path(folder, target).mkdir(parents=True, exist_ok=True)
        for i, seed in enumerate(makers[target]()):
            Path(folder, target, f"seed-{i:02}").write_bytes(seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
