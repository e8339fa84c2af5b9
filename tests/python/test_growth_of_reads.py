"""Work that must read its input only a few times. The cost is counted in bytes, not in time."""

from pathlib import Path

import lazytensor
import numpy as np
import pytest
from arrays import same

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
