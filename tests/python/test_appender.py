"""The appender, whose files numpy reads."""

import errno
import threading
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from arrays import noise, same
from cli import spec
from cli.conftest import Tool
from lazytensor import Appender


def test_rows_of_any_size_and_kind_stay_in_order(torch):
    rows = np.random.default_rng(0).standard_normal((9000, 2, 50)).astype(np.float32)
    np.save("lazy.npy", rows[6000:].astype(np.float64))
    with Appender("a.npy", np.float32, (2, 50)) as out:
        for row in rows[:3000]:
            out.append(row)
        out.append(np.asfortranarray(rows[3000:3002]))
        out.append(rows[3002:4000])
        out.append(torch.from_numpy(rows[4000]))
        out.append(rows[4001].tolist())
        out.append(rows[:0])
        out.append(torch.from_numpy(rows[4002:6000]).double())
        out.append(lazytensor.open("lazy.npy")["data"][0])
        out.append(lazytensor.open("lazy.npy")["data"][1:])
        assert (len(out), out.dtype, out.row_shape) == (9000, "F32", (2, 50))
    same(np.load("a.npy"), rows)
    Tool().ok("verify", "a.npy")


def test_the_checksums_of_a_large_file_follow_their_specification():
    commits = []
    with Appender("a.npy", "uint8") as out:
        for count in 2**21, 1, 100_000:
            out.append(noise("uint8", count))
            out.commit()
            commits.append(Path("a.npy").read_bytes())
        assert Path("a.npy.ltsum").read_bytes() == spec.ltsum_with_records(commits)
    assert Path("a.npy.ltsum").read_bytes() == spec.ltsum(commits[-1], growing=1)


def test_readers_see_only_what_is_committed():
    row = np.ones(3, np.int8)
    with pytest.raises(KeyError), Appender("a.npy", "int8", 3) as out:
        out.append(row)
        row[:] = 2
        assert np.load("a.npy").shape == (0, 3)
        out.commit()
        out.append(noise("int8", 100_000, 3))
        out.append(row)
        assert np.load("a.npy").tolist() == [[1, 1, 1]]
        raise KeyError
    assert len(out) == 1
    with pytest.raises(ValueError, match="closed"):
        out.append(row)
    again = Appender("a.npy")
    again.append(row)
    again.close()
    again.close()
    assert np.load("a.npy").tolist() == [[1, 1, 1], [2, 2, 2]]


def test_numpys_file_is_continued_or_replaced():
    np.save("a.npy", np.array([1, 2], np.uint16))
    with Appender("a.npy", np.uint16) as out:
        out.append(3)
        out.append([4, 5])
        out.append([])
        out.append(np.arange(6, 60_000))
    same(np.load("a.npy"), np.arange(1, 60_000, dtype=np.uint16))
    with Appender("a.npy", "f16", replace=True, saturate=True) as out:
        out.append([1e9])
        out.append(np.full(50_000, 1e9))
    same(np.load("a.npy"), np.full(50_001, 65504, np.float16))


def test_rows_that_do_not_fit_add_nothing():
    with Appender("a.npy", "uint16", 2) as out:
        out.append([1, 2])
        for rows in [[3, 4], [5, 70_000]], [0.5, 1], [-1, 1], [1, 2, 3], np.ones((1, 1, 2), "u2"):
            with pytest.raises(ValueError, match=r"a\.npy"):
                out.append(rows)
        with pytest.raises(OSError, match=r"a\.npy") as busy:
            Appender("a.npy")
        assert busy.value.errno == errno.EBUSY
    assert np.load("a.npy").tolist() == [[1, 2]]
    np.save("text.npy", np.array(["ab"]))
    for arguments, message in [
        (("a.npy", "uint16", 3), "whose rows are not"),
        (("new.npy",), "a new file needs"),
        (("new.txt", "f32"), r"ends in \.npy"),
        (("text.npy",), "array of numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            Appender(*arguments)


@pytest.mark.parametrize("saturate", [False, True])
@pytest.mark.parametrize("kinds", ["i1 u1 i2 u2 i4 u4 i8 u8", "f2 f4 f8"])
def test_small_rows_are_cast_as_a_load_casts_them(kinds, saturate):
    for to in kinds.split():
        expected = []
        with Appender("a.npy", np.dtype(to), replace=True, saturate=saturate) as out:
            for kind in kinds.split():
                info = np.finfo(kind) if "f" in kind else np.iinfo(kind)
                for value in info.min, info.max, 100, np.array(1 / 3).astype(kind):
                    rows = np.full(1500, value, kind)
                    np.save("rows.npy", rows)
                    try:
                        lazy = lazytensor.open("rows.npy")["data"]
                        expected.append(lazy.load(dtype=np.dtype(to), saturate=saturate))
                    except ValueError:
                        with pytest.raises(ValueError, match="does not fit"):
                            out.append(rows)
                    else:
                        out.append(rows)
        same(np.load("a.npy"), np.concatenate(expected))


def test_one_that_is_never_closed_warns():
    out = Appender("a.npy", "f32")
    out.append([1, 2])
    with pytest.warns(UserWarning, match="lacks the last 2 rows"):
        del out


def test_many_threads_add_whole_rows():
    def add(value):
        for _ in range(60):
            out.append(np.full(5000, value, np.int32))

    with Appender("a.npy", "int32", 5000) as out:
        threads = [threading.Thread(target=add, args=[value]) for value in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    same(
        np.sort(np.load("a.npy"), 0), np.arange(4, dtype=np.int32).repeat(300_000).reshape(240, -1)
    )


def test_rows_outlast_a_full_disk_and_come_once(python):
    python("""
        import lazytensor, numpy as np, pytest, resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        with lazytensor.Appender("a.npy", "int64") as out:
            out.append(np.arange(10_000))
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
            with pytest.raises(OSError, match="a.npy"):
                out.append(np.arange(200_000))
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            assert len(out) == 10_000
        assert np.load("a.npy").tolist() == list(range(10_000))
    """)


def test_a_cast_keeps_subnormals_on_a_thread_that_flushes_them(torch):
    rows = np.array([1e-40, -3e-45, 1.5] * 20)
    want = rows.astype(np.float32)
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush them")
    try:
        with Appender("a.npy", np.float32) as out:
            out.append(rows)
        assert not rows.astype(np.float32)[0]
    finally:
        torch.set_flush_denormal(False)
    assert np.load("a.npy").tobytes() == want.tobytes()
