"""Mixtures and splits, against lazytensor-order(5) written out again."""

import bisect
import functools
import itertools
import json
import math
import os
import pickle
import shutil
import struct
import zlib
from fractions import Fraction
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import xxhash
from lazytensor import Dataset, Field, Loader, Mix, Subset
from test_crops import subkey

G = 0x9E3779B97F4A7C15
KEPT = Path(__file__).parents[1] / "kept"


def whole(weights):
    scale = Fraction(2) ** (46 - math.frexp(max(weights))[1])
    return [max(int(Fraction(w) * scale), int(w > 0)) for w in weights]


def tiers(weights):
    """Each is a tuple of its members' weights and sources."""
    left = sorted(((w, i) for i, w in enumerate(weights) if w), key=lambda member: -member[0])
    few = len(left) <= 3
    while left:
        total = sum(w for w, _ in left)
        count = 1 if few else sum(w * 65536 >= total for w, _ in left)
        yield tuple(left[:count])
        left = left[count:]


@functools.cache
def block(weights, number):
    """Each of its turns as a member, and how many that has had before."""
    total, members = sum(weights), range(len(weights))
    length = max(total // weights[-1] + 1, 256)

    def bound(m, k):
        return (k * total + weights[m] // 2) // weights[m]

    def run(had, start, limits):
        for t in range(start, start + length):
            ready = [m for m in members if bound(m, had[m]) <= t and had[m] < limits[m]]
            m = min(ready, key=lambda m: bound(m, had[m] + 1))
            yield m, had[m]
            had[m] += 1

    def trial(start):
        periods = range(start + 2)
        had = [bisect.bisect(periods, start, key=lambda k: bound(m, k)) - 1 for m in members]
        begun = [m for m in members if bound(m, had[m]) < start]
        for m in sorted(begun, key=lambda m: bound(m, had[m] + 1))[: start - sum(had)]:
            had[m] += 1
        list(run(had, start, [math.inf] * len(weights)))
        return had

    start = number * length
    return list(run(trial(start - length) if number else [0] * len(weights), start, trial(start)))


def turn(weights, t):
    total = sum(weights)
    for tier in tiers(weights):
        own, sources = zip(*tier, strict=True)
        d, after = ((k * sum(own) + total // 2) // total for k in (t, t + 1))
        if after > d:
            cycles, within = divmod(d, sum(own))
            number, slot = divmod(within, len(block(own, 0)))
            m, had = block(own, number)[slot]
            return sources[m], cycles * own[m] + had
        t, total = t - d, total - sum(own)
    raise AssertionError


def counting(count, first=0):
    return Dataset({"x": np.arange(first, first + count)})


def sources_of(*counts):
    return [counting(count, 10_000 * i) for i, count in enumerate(counts)]


def take(loader, steps, key="x"):
    return [x for batch in itertools.islice(loader.steps(), steps) for x in batch[key].tolist()]


def own_sample(source, number, taken, seed, **order):
    """test_order.py holds a plain loader to the page."""
    alone = Loader(source, 1, seed=(seed + number * G) % 2**64, **order)
    alone.seek(taken)
    return take(alone, 1)[0]


@pytest.mark.parametrize(
    "order",
    [{}, {"shuffle": True}, {"shuffle": "blocks", "block_size": 3, "blocks_mixed": 2}],
    ids=["sequential", "shuffle", "blocks"],
)
@pytest.mark.parametrize("weights", [None, [5, 3, 2, 0], [0.1, 1e-3, 0.7, 0.199], [1] * 4])
def test_the_order_is_the_page_s(order, weights):
    sources, n = sources_of(20, 3, 50, 7), 80
    exact = whole(weights) if weights else [len(source) for source in sources]
    for epoch, rank in (0, 0), (1, 1), (10**15, 1):
        options = {"seed": 9, "rank": rank, "world_size": 2, "index_key": "i", "source_key": "s"}
        loader = Loader(Mix(sources, weights), 8, **options, **order)
        loader.set_epoch(epoch)
        batches = list(loader)
        assert len(batches) == 5
        for step, batch in enumerate(batches):
            turns = [turn(exact, epoch * n + 16 * step + 8 * rank + k) for k in range(8)]
            assert batch["s"].tolist() == [source for source, _ in turns]
            assert batch["x"].tolist() == [
                own_sample(sources[s], s, t, 9, **order) for s, t in turns
            ]
            assert batch["i"].tolist() == (batch["x"] % 10_000).tolist()


def test_shuffled_windows_of_several_fields_are_each_source_s_own():
    tokens = np.arange(3000)
    lazytensor.save({"t": tokens.astype(np.uint16)}, "summed.safetensors")
    np.save("big-endian.npy", 5000 + tokens.astype(">i4"))
    sources = []
    for i, stored in enumerate(["summed.safetensors", "big-endian.npy", 9000 + tokens]):
        fields = {
            "x": Field(stored, window=100, jitter=True, dtype="i64"),
            "y": Field(stored, window=100, row_offset=1, dtype="f32", scale=i + 1),
        }
        sources.append(Dataset(dict(reversed(fields.items())) if i % 2 else fields))
    sources.append(sources[0].split([0.5, 0.5], shuffle=False)[1])
    loader = Loader(Mix(sources, [4, 3, 2, 1]), 50, True, seed=2, source_key="s")
    alone = [Loader(s, 1, True, seed=(2 + i * G) % 2**64).steps() for i, s in enumerate(sources)]
    for batch in itertools.islice(loader.steps(), 6):
        want = [next(alone[source]) for source in batch["s"]]
        for key in "xy":
            assert np.array_equal(batch[key], np.concatenate([each[key] for each in want]))


def test_the_page_s_example():
    loader = Loader(Mix(sources_of(9, 9, 9), [5, 3, 2]), 10, source_key="s")
    page = (Path(__file__).parents[2] / "man/lazytensor-order.5").read_text()
    assert " ".join(map(str, take(loader, 1, "s"))) in page


def random_weights(count, power):
    return np.random.default_rng(count).random(count) ** power


@pytest.mark.parametrize(
    "weights",
    [random_weights(30, 1), [*random_weights(5, 1), 3e-5, 2e-5, 1e-5], [1e6, 1, 1e-6, 1e-6]],
    ids=["one tier", "two", "three"],
)
def test_turns_are_the_page_s_after_any_seek(weights):
    loader = Loader(Mix(sources_of(*[10_000] * len(weights)), weights), 1000, source_key="s")
    exact = whole(list(weights))
    for step in 10**12, 0, 17:
        loader.seek(step)
        before = np.array(loader.taken)
        batch = next(loader.steps())
        turns = [turn(exact, 1000 * step + k) for k in range(1000)]
        assert batch["x"].tolist() == [10_000 * s + t % 10_000 for s, t in turns]
        assert (loader.taken - before == np.bincount(batch["s"], minlength=len(weights))).all()
        assert all(before[s] == t for s, t in dict(reversed(turns)).items())


@pytest.mark.parametrize(
    ("weights", "bound"),
    [
        (random_weights(2, 3), 1),
        (random_weights(3, 3), 2),
        (random_weights(10, 3), 2),
        (random_weights(100, 1), 2),
        (random_weights(100, 4), 2),
        (1 / np.arange(1, 301), 2),
        (1.618 ** np.arange(40), 2),
    ],
    ids=lambda value: str(np.size(value)),
)
def test_every_stretch_holds_the_weights(weights, bound):
    mix = Mix(sources_of(*[10] * len(weights)), weights, samples=200_000)
    batches = list(Loader(mix, 10_000, True, source_key="s"))
    drawn = np.concatenate([batch["s"] for batch in batches])
    for source, share in enumerate(weights / weights.sum()):
        ahead = np.cumsum((drawn == source) - share)
        assert np.abs(ahead).max() <= bound / 2


def test_with_no_weights_an_epoch_has_each_sample_once():
    loader = Loader(Mix(sources_of(13, 1, 40)), 5, True)
    want = [*range(13), 10_000, *range(20_000, 20_040)]
    first, second = ([x for batch in loader for x in batch["x"].tolist()] for _ in range(2))
    assert sorted(first) == sorted(second) == want and first != second
    assert loader.taken == [26, 2, 80]


def on_ranks(mix, world, batch_size, steps, state=None):
    loaders = [Loader(mix, batch_size, True, rank=rank, world_size=world) for rank in range(world)]
    for loader in loaders if state else []:
        loader.load_state_dict(state)
    seen = [x for _ in range(steps) for loader in loaders for x in take(loader, 1)]
    return seen, loaders[-1].state_dict()


def test_a_run_resumes_exactly_on_other_ranks():
    mix = Mix(sources_of(31, 7, 100, 5, 9, 11), [3, 2, 1, 0.5, 0.25, 0.1])
    before, state = on_ranks(mix, 2, 4, 9)
    after, _ = on_ranks(pickle.loads(pickle.dumps(mix)), 3, 5, 20, state)
    assert before + after == take(Loader(mix, 1, True), len(before + after))


def test_each_source_goes_on_when_weights_and_sources_change():
    a, b, c = sources = sources_of(30, 20, 10)
    seen, state = on_ranks(Mix([a, b], [1, 3]), 1, 7, 5)
    changed = Mix([c, b, a], [2, 1, 1], samples=1000)
    more, later = on_ranks(changed, 2, 4, 5, state)
    assert np.bincount(np.array(more) // 10_000).tolist() == [10, 10, 20]
    unbroken, _ = on_ranks(changed, 1, 1, 100, state)
    rest, _ = on_ranks(changed, 1, 1, 60, later)
    assert more + rest == unbroken
    for number, source in enumerate(sources):
        own = [x for x in seen + unbroken if x // 10_000 == number]
        assert own == take(Loader(source, 1, True, seed=number * G % 2**64), len(own))


def test_a_source_is_retired_by_a_weight_of_0():
    a, b = sources_of(30, 20)
    _, state = on_ranks(Mix([a, b], [1, 1]), 1, 4, 2)
    with pytest.raises(ValueError, match="source 1, of 20 samples, is not in this mixture"):
        on_ranks(Mix([a]), 1, 4, 1, state)
    _, state = on_ranks(Mix([a, b], [1, 0]), 1, 4, 1, state)
    assert on_ranks(Mix([a]), 1, 4, 1, state)[0] == take(Loader(a, 4, True), 3)[8:]


def test_a_plain_run_goes_on_as_a_mixture_s_first_source():
    a, b = sources_of(30, 20)
    _, state = on_ranks(a, 1, 10, 4)
    seen, mixed = on_ranks(Mix([a, b], [1, 1]), 1, 10, 1, state)
    assert [x for x in seen if x < 10_000] == take(Loader(a, 5, True), 9)[40:]
    with pytest.raises(ValueError, match="saved with a mixture"):
        Loader(a, 10, True).load_state_dict(mixed)


def test_moved_files_are_the_same_data_and_others_are_not():
    def loader(pattern):
        return Loader(Mix([{"x": Field(pattern, window=4)}]), 3, True)

    tokens = np.arange(4000, dtype=np.uint16)
    np.save("a.npy", tokens)
    first = loader("a.npy")
    take(first, 2)
    state, want = first.state_dict(), take(first, 2)
    shutil.copy("a.npy", "moved.npy")
    np.save("cut-0.npy", tokens[:1001])
    np.save("cut-1.npy", tokens[1001:])
    for pattern in "moved.npy", "cut-*.npy":
        resumed = loader(pattern)
        resumed.load_state_dict(state)
        assert take(resumed, 2) == want
    tokens[2000:2100] = 0
    np.save("other.npy", tokens)
    other = loader("other.npy")
    with pytest.raises(ValueError, match=r"other\.npy.*other data than the state was saved with"):
        other.load_state_dict(state)
    assert other.step == 0


def shard_fields(kind):
    if kind == "documents":
        return {"x": Field("s*.npz", "tokens", offsets=Field("s*.npz", "offsets"))}
    return {"x": Field("s*.npz", "tokens", **({"window": 8} if kind == "windows" else {}))}


def save_shard(number, kind, seed):
    rng = np.random.default_rng(seed)
    offsets = np.cumsum([0, *rng.integers(1, 30, 4)])
    tokens = rng.integers(1, 50_000, offsets[-1] if kind == "documents" else 64, np.uint16)
    if kind == "padded":
        tokens = np.pad(tokens.reshape(2, 32), [(0, 0), (0, 4000)])
    np.savez(f"s{number}.npz", tokens=tokens, offsets=offsets)


@pytest.mark.parametrize("kind", ["windows", "documents", "padded"])
def test_any_one_of_many_shards_is_known(kind):
    def resume():
        Loader(Mix([shard_fields(kind)]), 2, True).load_state_dict(state)

    for number in range(200):
        save_shard(number, kind, number)
    state = Loader(Mix([shard_fields(kind)]), 2, True).state_dict()
    # The hashed samples are in shards 0, 3, 6 and so on.
    for seeds in {1: 1000}, {1: 2, 2: 1}:
        for number, seed in seeds.items():
            save_shard(number, kind, seed)
        with pytest.raises(ValueError, match="other data"):
            resume()
    save_shard(1, kind, 1)
    save_shard(2, kind, 2)
    resume()


def kept_loader():
    a, b = counting(12), counting(200, 1000)
    return Loader(Mix([a, b.split([0.5, 0.5], seed=3)[1]], [0.25, 0.75]), 4, True, seed=5)


def test_the_state_is_the_page_s():
    sources = sources_of(12, 200)
    loader = Loader(Mix(sources, [1, 3]), 4, True, seed=5)
    take(loader, 3)
    entries = b""
    for i, (source, weight) in enumerate(zip(sources, whole([1, 3]), strict=True)):
        chosen = 10_000 * i + (len(source) - 1) * np.arange(64) // 63
        fingerprint = xxhash.xxh3_64_intdigest(chosen.tobytes())
        entries += struct.pack("<4Q2I", fingerprint, len(source), weight, (3, 9)[i], i, 0)
        probe = 10_000 * i + np.arange(len(source) // 2, len(source))
        hashes = subkey(subkey(len(source), 8), 1), subkey(xxhash.xxh3_64_intdigest(probe), 0)
        entries += struct.pack("<2I", *(each % 2**32 for each in hashes))
    head = struct.pack("<8sHBBI5QI", b"LTcursor", 2, 1, 0, 0, 5, 0, 12, 212, 0, 2)
    summary = struct.pack("<QI", 12, zlib.crc32(entries))
    want = b"".join(part + struct.pack("<I", zlib.crc32(part)) for part in (head, summary))
    assert loader.state_dict() == {"state": (want + entries).hex()}


def test_a_kept_state_of_version_2_resumes():
    loader = kept_loader()
    loader.load_state_dict(json.loads((KEPT / "v2-loader.json").read_text()))
    assert (loader.step, loader.taken) == (30, [30, 90])
    assert take(loader, 5) == take(kept_loader(), 35)[120:]


def test_a_damaged_state_is_refused():
    loader = kept_loader()
    state = bytes.fromhex(loader.state_dict()["state"])
    for at in range(10, len(state)):
        for bad in state[:at], state[:at] + bytes([state[at] ^ 4]) + state[at + 1 :]:
            with pytest.raises(ValueError, match=r"damaged|truncated"):
                loader.load_state_dict({"state": bad.hex()})


def test_each_source_has_its_own_dtype_and_windows():
    np.save("a.npy", np.arange(10, dtype=np.uint16))
    np.save("b.npy", np.arange(70_000, 70_007, dtype=">i4"))
    a = {"x": Field("a.npy", window=4, dtype="i64"), "y": np.array([1, 2])}
    b = {"y": np.array([3, 4]), "x": Field("b.npy", window=4, stride=3, dtype="i64")}
    (batch,) = Loader(Mix([a, b]), 4)
    assert batch["y"].tolist() == [1, 3, 2, 4]
    assert (batch["x"] - np.arange(4)).tolist() == [[x] * 4 for x in (0, 70_000, 4, 70_003)]


EXTRAS = {"positions": True, "labels": True, "mask": True}


@pytest.mark.parametrize(
    "options",
    [
        {"pad": -1, "pad_multiple": 4},
        {"pad_left": True},
        {"packed": True, "cu_seqlens": True},
        {"window": 6, "cu_seqlens": True},
    ],
    ids=["padded", "left", "packed", "windows"],
)
def test_documents_are_joined_as_one_dataset_would_give_them(options):
    lengths = [[3, 0, 9, 1, 5], [2, 2, 1, 13]]
    tokens = [np.arange(18) + 100 * (i + 1) for i in range(2)]
    offsets = [np.cumsum([0, *each]) for each in lengths]
    options = {**options, **EXTRAS}
    sources = [
        Dataset({"x": Field(t, offsets=o, **options)}) for t, o in zip(tokens, offsets, strict=True)
    ]
    both = Dataset({"x": Field(tokens, offsets=offsets, **options)})
    loader = Loader(Mix(sources, [2, 1]), 4, True, index_key="i", source_key="s")
    for batch in itertools.islice(loader.steps(), 12):
        indices = batch.pop("i") + batch.pop("s") * len(sources[0])
        (want,) = Loader(both, len(indices), indices=indices)
        np.testing.assert_equal(batch, want)


def test_cold_sources_and_one_that_shrinks():
    for i in range(40):
        np.save(f"{i}.npy", np.arange(8192).reshape(-1, 64) + 10_000 * i)
    mix = Mix([{"x": f"{i}.npy"} for i in range(40)])
    for i in range(40):
        with Path(f"{i}.npy").open() as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    loader = Loader(mix, 100, True, index_key="i", source_key="s")
    for step in 7, 3, 0:
        loader.seek(step)
    for batch in loader:
        want = (10_000 * batch["s"] + 64 * batch["i"])[:, None] + np.arange(64)
        np.testing.assert_equal(batch["x"], want)
    os.truncate("17.npy", 200)
    loader.seek(0)
    with pytest.raises(OSError, match=r"17\.npy.*truncated"):
        next(loader.steps())


def test_a_source_s_crc_is_checked():
    np.savez("a.npz", x=np.arange(100_000))
    data = bytearray(Path("a.npz").read_bytes())
    data[5000] ^= 1
    Path("a.npz").write_bytes(data)
    with pytest.raises((OSError, ValueError), match=r"a\.npz.*CRC"):
        list(Loader(Mix([counting(5), {"x": "a.npz"}]), 10_000))


ROWS = np.zeros((4, 2))


@pytest.mark.parametrize(
    ("other", "weights", "message"),
    [
        ({"x": ROWS.astype("f4")}, None, "source 1.*field 'x'.*F32, but in source 0 as F64"),
        ({"x": ROWS[:, :1]}, None, r"F64 \[1, 1\], but in source 0 it is F64 \[1, 2\]"),
        ({"y": ROWS}, None, "has a field 'y', and source 0 has none"),
        ({"x": Field(ROWS, offsets=np.array([0, 4]))}, None, "padded, but .* of one shape"),
        ({"x": ROWS[:0]}, None, "source 1.*no samples"),
        ({"x": ROWS}, [1], "2 sources, and 1 weights"),
        ({"x": ROWS}, [1, -1], "weights: number 1 is -1"),
        ({"x": ROWS}, [math.nan, 1], "weights: number 0 is nan"),
        ({"x": ROWS}, [0, 0], "weights: all are 0"),
    ],
)
def test_what_cannot_be_mixed(other, weights, message):
    with pytest.raises(ValueError, match=message):
        Mix([{"x": ROWS}, other], weights)


def test_cold_sources_keep_to_the_limit_of_open_files(python):
    for i in range(120):
        with Path(f"v{i}.npy").open("wb") as file:
            np.save(file, np.full((100, 100), i, np.uint16))
            file.flush()
            os.fsync(file.fileno())
    python("""
        import os, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
        from lazytensor import Field, Loader, Mix
        paths = [f"v{i}.npy" for i in range(120)]
        mix = Mix({"x": Field(path, window=(9, 9), crops=2)} for path in paths)
        for path in paths:
            with open(path, "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        batches = list(Loader(mix, 16, True, source_key="s"))
        assert len(batches) == 15
        assert all((batch["x"].T == batch["s"]).all() for batch in batches)
    """)


def test_a_mixture_has_no_indices():
    with pytest.raises(ValueError, match="mix subsets of its sources"):
        Loader(Mix(sources_of(5, 5)), indices=[1])


def test_a_split_is_the_page_s():
    def subkey(key, i):
        z = (key + (i + 1) * G) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    def scramble(x):
        x = x * 0xBF58476D1CE4E5B9 % 2**64
        return (x ^ x >> 32) * 0x94D049BB133111EB % 2**64 >> 32

    def permute_64(key, i):
        high, low = divmod(i, 8)
        for t in range(6):
            low = (low + scramble(key + (2 * t + 1) * G + high)) % 8
            high = (high + (scramble(key + (2 * t + 2) * G + low) * 8 >> 32)) % 8
        return high * 8 + low

    want = [permute_64(subkey(7, 2**64 - 1), i) for i in range(64)]
    for sizes in [0.7, 0.2, 0.1], [45, 13, 6]:
        parts = counting(64).split(sizes, seed=7)
        assert [take(Loader(part, 64), 1) for part in parts] == [want[:45], want[45:58], want[58:]]
    with pytest.raises(ValueError, match="add up to 3, which is neither 1 nor the 64 samples"):
        counting(64).split([1, 2])


def test_subsets_nest_and_pickle():
    _, late = counting(100).split([60, 40], shuffle=False)
    assert sorted(take(Loader(late, 40, "blocks", block_size=4), 1)) == list(range(60, 100))
    odd = pickle.loads(pickle.dumps(Subset(late, np.arange(40) % 2 == 1)))
    assert (len(odd), odd[0]["x"], odd[-1]["x"]) == (20, 61, 99)
    assert take(Loader(odd, 2, indices=[3, 1], index_key="i"), 1, "i") == [67, 63]
    with pytest.raises(ValueError, match="other indices"):
        Loader(late).load_state_dict(Loader(Subset(late, range(40))).state_dict())


def test_indices_are_kept_as_they_were_given():
    order = np.arange(10)
    subset, loader = Subset(counting(10), order[:3]), Loader(counting(10), 3, indices=order[:3])
    order[:] = order[::-1]
    for one in subset, pickle.loads(pickle.dumps(subset)):
        assert [one[i]["x"] for i in range(3)] == take(Loader(one, 3), 1) == [0, 1, 2]
    assert take(pickle.loads(pickle.dumps(loader)), 1) == [0, 1, 2]


def test_torch_s_subsets_and_a_subclass_s_samples(torch):
    class Doubled(Dataset):
        def __getitem__(self, index):
            return {"x": super().__getitem__(index)["x"] + index}

    for dataset, factor in (counting(20), 1), (Doubled({"x": np.arange(20)}), 2):
        train, _ = torch.utils.data.random_split(dataset, [15, 5])
        inner = torch.utils.data.Subset(train, [4, 2, 9])
        assert take(Loader(inner, 2), 2) == [factor * train.indices[i] for i in (4, 2, 9)]
    with pytest.raises(TypeError, match="source 0, a Doubled, makes its own samples"):
        Mix([train])
