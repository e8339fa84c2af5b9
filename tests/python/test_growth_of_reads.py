"""Work that must read its input only a few times. The cost is counted in bytes, not in time."""

from pathlib import Path

import lazytensor
import numpy as np
import pytest
from arrays import same
from cli.conftest import PROGRAM, tool  # noqa: F401
from cli.oracle import describe_array

pytestmark = pytest.mark.plain_build


def passes(path, call):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    before = bytes_read()
    call()
    return (bytes_read() - before) / Path(path).stat().st_size


def test_the_rows_of_a_deflated_array_in_order():
    values = np.random.default_rng(0).integers(0, 9, (200, 2**15), np.uint8)
    np.savez_compressed("a.npz", x=values)
    lazy, rows = lazytensor.open("a.npz")["x"], []
    assert passes("a.npz", lambda: rows.extend(row.load() for row in lazy)) < 2
    same(np.stack(rows), values)
    same(lazy[100].load(), values[100])


# The last has rows that are longer than the transposer's buffer.
@pytest.mark.parametrize("shape", [(3, 1, 70, 81_001), (4, 4_300_001)])
def test_saving_a_fortran_array(shape):
    values = np.arange(np.prod(shape), dtype="f4").reshape(shape, order="F")
    np.save("f.npy", values)
    lazy = lazytensor.open("f.npy")["data"]

    def append():
        with lazytensor.Appender("c.npy", "float64", shape[1:], checksums=False) as out:
            out.append(lazy)

    # The file once, and its scratch copy at twice the size.
    assert passes("f.npy", append) < 3.5
    assert np.array_equal(np.load("c.npy", mmap_mode="r"), values)
    assert sorted(path.name for path in Path().iterdir()) == ["c.npy", "f.npy"]


def hash_and_count(tool, path):  # noqa: F811
    """A shell's counts take in those of its children."""
    done = tool.run("-c", '"$0" hash "$1" && cat /proc/$$/io', PROGRAM, path, program="sh")
    assert done.returncode == 0, done.stderr
    return done.stdout, int(done.stdout.split("rchar:")[1].split()[0])


@pytest.mark.parametrize(
    ("form", "dtype", "shape"),
    [
        ("plain", "f4", (700, 50_001)),
        ("plain", "S3", (100, 160_001, 3)),
        ("sum", "u2", (60_001, 1200)),
        ("pack", "u2", (30, 200, 7, 1700)),
        ("deflated", "f8", (5_700_001, 3)),
    ],
)
def test_hashing_a_fortran_array(tool, form, dtype, shape):  # noqa: F811
    nbytes = np.prod(shape) * np.dtype(dtype).itemsize
    pattern = np.random.default_rng(0).integers(0, 256, 10_007, np.uint8)
    values = np.resize(pattern, nbytes).view(dtype).reshape(shape, order="F")
    path = {"deflated": "f.npz", "pack": "f.npy.ltz"}.get(form, "f.npy")
    if form == "deflated":
        np.savez_compressed(path, values)
    else:
        np.save("f.npy", values)
    if form in ("sum", "pack"):
        assert tool.run(form, "f.npy", *[path] * (form == "pack")).returncode == 0
    text, read = hash_and_count(tool, path)
    assert describe_array(values)[2] in text
    # The file once, and the scratch file once.
    assert abs(read - nbytes - Path(path).stat().st_size) < 4 << 20


def test_a_fortran_array_needs_no_scratch_file(tool):  # noqa: F811
    values = np.arange(700 * 50_001, dtype="i4").reshape(700, -1, order="F")
    np.save("f.npy", values)
    wanted = {"data": describe_array(values)}
    done = tool.run("-c", 'ulimit -f 1000; "$0" hash f.npy', PROGRAM, program="sh")
    assert wanted["data"][2] in done.stdout
    tool.env["TMPDIR"] = "missing"
    assert tool.hashes("f.npy") == wanted


def test_the_crc_of_a_fortran_member_is_still_checked():
    values = np.arange(2**24 + 1024, dtype="f8").reshape(1024, -1, order="F")
    np.savez("f.npz", x=values, y=values[:2, :2])
    lazytensor.save(lazytensor.open("f.npz"), "c.safetensors")
    same(lazytensor.load("c.safetensors")["x"], np.ascontiguousarray(values))
    with Path("f.npz").open("r+b") as stream:
        stream.seek(10**8)
        stream.write(b"damage")
    with pytest.raises(ValueError, match="CRC"):
        lazytensor.save(lazytensor.open("f.npz"), "d.safetensors")
