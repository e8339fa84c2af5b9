"""Test data, and comparisons that are exact to the bit."""

import numpy as np

STANDARD = ["bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]
STANDARD += ["float16", "float32", "float64", "complex64"]
EXTENDED = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
EXTENDED += ["float8_e8m0fnu"]


def extended(name):
    import ml_dtypes  # which the GPU kit's host may not have

    return getattr(ml_dtypes, name)


def noise(dtype, *shape, seed=0):
    dtype = np.dtype(extended(dtype) if dtype in EXTENDED else dtype)
    count = int(np.prod(shape)) * dtype.itemsize
    raw = np.random.default_rng(seed).integers(2 if dtype.kind == "b" else 256, size=count)
    return raw.astype(np.uint8).view(dtype).reshape(shape)


def model():
    rng = np.random.default_rng(1)
    return {
        "weight": rng.standard_normal((30, 40), np.float32),
        "bias": rng.standard_normal(30).astype(np.float16),
        "steps": np.array(7),
        "empty": np.zeros((0, 3), np.float32),
    }


def as_numpy(tensor):
    if type(tensor).__module__.startswith("torch"):
        import torch

        name = str(tensor.dtype).removeprefix("torch.")
        tensor = tensor.detach().cpu().resolve_conj()
        if name in EXTENDED:
            bits = torch.int16 if name == "bfloat16" else torch.int8
            return tensor.view(bits).numpy().view(extended(name))
        return tensor.numpy()
    return np.asarray(tensor)


def as_torch(array):
    import torch

    if array.dtype.name in EXTENDED:
        bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
        return bits.view(getattr(torch, array.dtype.name))
    return torch.from_numpy(array)


def same(got, want):
    if isinstance(want, dict):
        assert sorted(got) == sorted(want)
        for name in want:
            same(got[name], want[name])
        return
    got, want = as_numpy(got), as_numpy(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert got.tobytes() == want.tobytes()


def flip_last_byte(path):
    with open(path, "r+b") as file:  # noqa: PTH123
        file.seek(-1, 2)
        byte = file.read(1)[0]
        file.seek(-1, 2)
        file.write(bytes([byte ^ 1]))
