"""The order and the saved state, as lazytensor-order(5) gives them, and how random the order is."""

import dataclasses
import errno
import hashlib
import itertools
import math
import re
import struct
import zlib
from pathlib import Path

import binding as lt
import numpy as np
import pytest
import samples as s

G, M1, M2 = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
SMALL = sorted({3, 6, 100, 1000, *(2**k + d for k in range(1, 14) for d in (-1, 0, 1))})
LARGE = [10**9, 2**63 - 1, *(2**k + d for k in (17, 21, 23, 32, 40) for d in (-1, 0, 1))]


def u64(x):
    return np.array(x, np.uint64, ndmin=1)


def subkey(key, i):
    z = u64(key) + (u64(i) + 1) * G
    z = (z ^ (z >> 30)) * M1
    z = (z ^ (z >> 27)) * M2
    return z ^ (z >> 31)


def epoch_key(seed, epoch, use):
    return subkey(subkey(subkey(seed, 0), epoch), use)


def scramble(x):
    x = x * M1
    return ((x ^ (x >> 32)) * M2) >> 32


def split(count):
    top = max(count, 4) - 1
    bits = top.bit_length() // 2
    return bits, 1 << bits, (top >> bits) + 1


def permute(count, key, i, turns=None):
    """Keys and numbers broadcast against each other. Giving turns departs from the page."""
    bits, lows, highs = split(count)
    key, i = (array.copy() for array in np.broadcast_arrays(u64(key), u64(i)))
    left = np.ones(i.shape, bool)
    while left.any():
        k, high, low = key[left], i[left] // lows, i[left] % lows
        for t in range(turns or 2 + (11 + bits) // bits):
            low = (low + scramble(k + (2 * t + 1) * G % 2**64 + high)) & (lows - 1)
            high = high + ((scramble(k + (2 * t + 2) * G % 2**64 + low) * highs) >> 32)
            high -= high // highs * highs
        i[left] = high * lows + low
        left = i >= count
    return i


@dataclasses.dataclass(frozen=True)
class Spec:
    """A loader's options, and what the page says that they give."""

    samples: int
    order: str = "shuffle"
    seed: int = 0
    batch_size: int = 256
    world: int = 1
    tail: str = "keep"
    block_size: int = 0
    blocks_mixed: int = 0
    indices: tuple = ()

    @property
    def n(self):
        return len(self.indices) or self.samples

    def block_options(self):
        if self.order != "blocks":
            return 0, 0
        return self.block_size or 1024, self.blocks_mixed or 64

    def by_blocks(self, epoch, p):
        block_size, mixed = self.block_options()
        blocks = ((self.n - 1) // block_size // mixed + 1) * mixed
        size, longer = divmod(self.n, blocks)
        keys = [epoch_key(self.seed, epoch, use) for use in range(4)]
        block, i, early = np.empty_like(p), np.full_like(p, size), p < blocks * size
        turn, slot = divmod(p[early], mixed)
        block[early] = permute(blocks, keys[1], turn // size * mixed + slot)
        block[~early] = permute(longer, keys[3], p[~early] - blocks * size)
        i[early] = turn % size
        for length, chosen in (size + 1, block < longer), (size, block >= longer):
            i[chosen] = permute(length, subkey(keys[2], block[chosen]), i[chosen])
        return block * size + np.minimum(block, longer) + i

    def at(self, epoch, positions):
        p = u64(positions)
        if self.order == "shuffle":
            p = permute(self.n, epoch_key(self.seed, epoch, 0), p)
        elif self.order == "blocks":
            p = self.by_blocks(epoch, p)
        return (np.array(self.indices)[p] if self.indices else p).tolist()

    def steps(self, rank, position):
        """For each batch: its positions, how many are repeats, and where the cursor then is."""
        step = self.batch_size * self.world
        while (taken := min(step, self.n - position)) >= (step if self.tail == "drop" else 1):
            if self.tail == "keep" and 0 < self.n - position - step < self.world:
                taken = (self.batch_size + 1) // 2 * self.world
            each, more = divmod(taken, self.world)
            count = each + (rank < more)
            if self.order == "blocks":
                mine = [position + rank + k * self.world for k in range(count)]
            else:
                mine = [position + rank * each + min(rank, more) + k for k in range(count)]
            padding = self.batch_size - count if self.tail == "pad" else int(not count)
            position += taken
            yield (
                mine + [(rank + k * self.world) % self.n for k in range(padding)],
                padding,
                position,
            )

    def state(self, epoch, position, version=1):
        block_size, mixed = self.block_options()
        body = struct.pack(
            "<8sHBBI5QI", b"LTcursor", version, lt.ORDERS.index(self.order), bool(self.indices),
            mixed, self.seed, epoch, position, self.n, block_size,
            zlib.crc32(np.array(self.indices, "<i8")),
        )  # fmt: skip
        return body + struct.pack("<I", zlib.crc32(body))

    def loader(self, host, rank=0):
        options = dict(vars(self))
        rows = host.put(np.zeros(1, "u1")).view("expand", *lt.counted(lt.I64, [self.samples]))
        options["indices"] = host.put(np.array(self.indices, "u2")) if self.indices else None
        del options["samples"]
        return lt.Loader(lt.Dataset(host, x={"shards": [rows]}), rank=rank, depth=2, **options)

    def epoch(self, host, epoch=0, rank=0):
        """The library's."""
        with self.loader(host, rank) as loader:
            loader.seek(epoch)
            return [i for batch in loader for i in batch.indices]


def random_word(rng):
    return s.pick(rng, [0, 1, 2**32, 2**64 - 2, int(rng.integers(2**64, dtype=np.uint64))])


def can_keep(n, batch_size, world):
    return n >= world if batch_size > 1 else n % world == 0


def random_spec(rng, samples, order, most_steps):
    world = s.pick(rng, [1, 1, 2, 3, 8])
    batch_size = min(samples // world // most_steps, 100) + int(rng.integers(1, 5))
    indices = ()
    if samples < 200 and s.chance(rng, 0.2):
        indices = tuple(rng.integers(samples, size=rng.integers(1, 2 * samples)).tolist())
    n = len(indices) or samples
    possible = {"keep": can_keep(n, batch_size, world), "drop": n >= batch_size * world}
    tail = s.pick(rng, [tail for tail in lt.TAILS if possible.get(tail, True)])
    blocks = [s.pick(rng, [0, 1, 3, 16, 100, 2**40]), s.pick(rng, [0, 1, 2, 6])]
    blocks = blocks if order == "blocks" and samples < 2**62 else [0, 0]
    return Spec(samples, order, random_word(rng), batch_size, world, tail, *blocks, indices)


def unpadded(batches):
    return [i for b in batches for i in b.indices[: len(b.indices) - b.padding]]


def compare(loader, spec, rank, epoch, position, most=None):
    steps = list(itertools.islice(spec.steps(rank, position), most))
    wanted = iter(spec.at(epoch, [p for positions, _, _ in steps for p in positions]))
    for batch, step in zip(itertools.islice(loader, most), steps, strict=True):
        positions, padding, cursor = step
        assert batch.indices == list(itertools.islice(wanted, len(positions))), (spec, rank, epoch)
        assert (batch.padding, loader.save()) == (padding, spec.state(epoch, cursor)), spec


@pytest.mark.parametrize("order", lt.ORDERS)
def test_whole_epochs_follow_the_page(host, seeds, order):
    for rng in seeds(2):
        for samples in SMALL:
            spec, epoch = random_spec(rng, samples, order, 4), random_word(rng)
            rank = int(rng.integers(spec.world))
            with spec.loader(host, rank) as loader:
                loader.seek(epoch)
                compare(loader, spec, rank, epoch, 0)
                compare(loader, spec, rank, epoch + 1, 0, most=1)


@pytest.mark.parametrize("order", lt.ORDERS)
def test_huge_epochs_follow_the_page(host, seeds, order):
    for rng in seeds(2):
        for samples in LARGE:
            spec, epoch = random_spec(rng, samples, order, 4), random_word(rng)
            rank = int(rng.integers(spec.world))
            with spec.loader(host, rank) as loader:
                for position in 0, int(rng.integers(samples)), samples - int(rng.integers(300)):
                    loader.seek(epoch, position)
                    compare(loader, spec, rank, epoch, position, most=3)


@pytest.mark.parametrize("order", lt.ORDERS)
def test_other_ranks_resume_from_the_pages_state(host, seeds, order):
    """Nothing is lost or repeated, so each order is also shown to be a permutation."""
    for rng in seeds(15):
        before = random_spec(rng, s.pick(rng, SMALL[:28]), order, 5)
        tail = "keep" if can_keep(before.n, before.batch_size, before.world) else "pad"
        before, epoch = dataclasses.replace(before, tail=tail), random_word(rng)
        steps = list(before.steps(0, 0))
        done, seen = int(rng.integers(len(steps))) + 1, []
        for rank in range(before.world):
            with before.loader(host, rank) as loader:
                loader.seek(epoch)
                seen += unpadded(itertools.islice(loader, done))
        after = dataclasses.replace(
            before, seed=7, world=before.world % 3 + 1, batch_size=before.batch_size + 3, tail="pad"
        )
        for rank in range(after.world):
            with after.loader(host, rank) as loader:
                loader.restore(before.state(epoch, steps[done - 1][2]) + b"what follows")
                seen += unpadded(loader)
        assert sorted(seen) == sorted(before.indices or range(before.samples)), (before, after)


def test_states_that_the_page_refuses(host):
    spec = Spec(50, "blocks", indices=(3, 1, 2))
    good = spec.state(4, 2)
    changes = [
        {"order": "shuffle"}, {"block_size": 5}, {"blocks_mixed": 5}, {"indices": (3, 2, 1)},
        {"indices": (3, 1, 2, 0)}, {"indices": (), "samples": 3},
    ]  # fmt: skip
    flipped = [good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :] for i in range(64) if i != 9]
    with spec.loader(host) as loader:
        loader.restore(good)
        for code, states in {
            errno.EINVAL: [dataclasses.replace(spec, **change).state(0, 0) for change in changes],
            errno.ENOTSUP: [spec.state(0, 0, version=3)],
            errno.EBADMSG: [spec.state(0, 4), spec.state(0, 0, version=0), good[:63], *flipped],
        }.items():
            for state in states:
                with s.refused(code):
                    loader.restore(state)
        assert loader.save() == good


def test_the_pages_examples(host):
    page = (Path(__file__).parents[2] / "man" / "lazytensor-order.5").read_text()
    rows = re.findall(r"  ((?:0x)?[0-9a-f][0-9a-f ]+)$", page.split(".SH EXAMPLES")[1], re.M)
    with Spec(10**9, seed=42, batch_size=3).loader(host) as loader:
        loader.seek(1)
        first = next(iter(loader)).indices
    # The last row is a mixture's, which test_mix.py checks.
    assert [[int(word, 0) for word in row.split()] for row in rows[:-1]] == [
        epoch_key(42, 1, 0).tolist(),
        Spec(10, seed=42).epoch(host, 1),
        first,
        Spec(10, "blocks", 42, block_size=3, blocks_mixed=2).epoch(host, 1),
    ]


def test_the_order_never_changes(host):
    """People's checkpoints rest on this digest. If it fails, the library is what is wrong."""
    digest = hashlib.sha256()
    sizes = [1, 2, 5, 9, 33, 200, 1000, 5000, 60_000, 10**6, 2**23, 2**23 + 1, 10**9, 2**40]
    for n, order, tail in itertools.product(sizes, lt.ORDERS, ["keep", "pad"]):
        if tail == "keep" and n < 3:
            continue
        with Spec(n, order, 2**63 + n, 16, 3, tail).loader(host, rank=1) as loader:
            for epoch, position in (0, 0), (1, n // 2), (2**40, max(n - 70, 0)):
                loader.seek(epoch, position)
                for batch in itertools.islice(loader, 2):
                    digest.update(np.array(batch.indices, "<i8").tobytes() + loader.save())
    assert digest.hexdigest() == "0f0bb8bffdee8b9bace3beadb0e789988289165f3e94e16b9501bea76c2674db"


# Each statistic takes a source of shuffles, and gives a score that is about standard normal if
# they are uniform and independent.
LIMIT = 4.5


def shuffles(across, turns=None):
    def draw(n, count, positions=None):
        each = np.arange(count)[:, None]
        keys = epoch_key(each, 0, 0) if across == "seeds" else epoch_key(42, each, 0)
        return permute(n, keys, np.arange(n) if positions is None else positions, turns).view("i8")

    return draw


def chi_score(statistic, freedom):
    """By Wilson and Hilferty's cube root."""
    spread = 2 / (9 * freedom)
    return ((statistic / freedom) ** (1 / 3) - 1 + spread) / math.sqrt(spread)


def misfit(codes, cells):
    """Pearson's statistic, for codes that should fall evenly on that many distinct values."""
    counts = np.bincount(codes.ravel()).astype(float)
    return (counts**2).sum() * cells / codes.size - codes.size


def every_permutation(draw, n):
    cells = math.factorial(n)
    return chi_score(misfit(draw(n, 6000) @ n ** np.arange(n), cells), cells - 1)


def position_by_value(draw, n):
    codes = draw(n, 20 * n) + n * np.arange(n)
    return chi_score(misfit(codes, n * n) * (n - 1) / n, (n - 1) ** 2)


def pairs(draw, n, gap):
    """Where two positions go: jointly if n is small, and else by the low bits of the distance."""
    a, b = draw(n, 40_000, [0, gap]).T
    if n < 100:
        return chi_score(misfit(a * n + b, n * (n - 1)), n * (n - 1) - 1)
    return chi_score(misfit((b - a) % n % 256, 256), 255)


def neighbours(draw, n):
    return pairs(draw, n, 1)


def same_low_part(draw, n):
    return pairs(draw, n, split(n)[1])


def correlations(a, b, n):
    """Of each row of a with that of b. Their mean and their spread both have to be right."""
    length = a.shape[1]
    r = 12 * (((a + 0.5) / n - 0.5) * ((b + 0.5) / n - 0.5)).sum(axis=1) / math.sqrt(length)
    return max(r.sum() / math.sqrt(len(r)), chi_score((r**2).sum(), len(r)), key=abs)


def serial_correlation(draw, n):
    rows = draw(n, 200, np.arange(500))
    return correlations(rows[:, :-1], rows[:, 1:], n)


def successive_correlation(draw, n):
    rows = draw(n, 200, np.arange(500))
    return correlations(rows[:-1], rows[1:], n)


def coincidences(counts):
    """Their number in a permutation is Poisson's, with a mean of 1."""
    chances = np.array([1, 1, 1 / 2, math.e - 2.5]) / math.e * len(counts)
    return chi_score(
        ((np.bincount(counts.clip(max=3), minlength=4) - chances) ** 2 / chances).sum(), 3
    )


def fixed_points(draw, n):
    return coincidences((draw(n, 1500) == np.arange(n)).sum(axis=1))


def successive_matches(draw, n):
    rows = draw(n, 1500)
    return coincidences((rows[:-1] == rows[1:]).sum(axis=1))


sound, one_turn = shuffles("seeds"), shuffles("seeds", turns=1)


def repeating(*args):
    rows = sound(*args)
    rows[3::4] = rows[2::4]
    return rows


def sometimes_unshuffled(n, count):
    rows = sound(n, count)
    rows[::4] = np.arange(n)
    return rows


def sorted_pairs(*args):
    rows = sound(*args)
    return np.sort(rows.reshape(-1, 2)).reshape(rows.shape)


# With the sizes to try, and a flawed source that it has to notice at the last of them.
STATISTICS = [
    (every_permutation, [2, 3, 4, 5], one_turn),
    (position_by_value, [9, 64, 33], sometimes_unshuffled),
    (neighbours, [17, 64, 60_000, 2**40, 10**9], one_turn),
    (same_low_part, [17, 60_000, 10**9, 2**40, 64], one_turn),
    (serial_correlation, [1000, 60_000, 10**9], sorted_pairs),
    (fixed_points, [17, 50], one_turn),
    (successive_correlation, [1000, 10**9], repeating),
    (successive_matches, [17, 50], repeating),
]


@pytest.mark.parametrize("across", ["seeds", "epochs"])
def test_the_statistics_see_the_librarys_shuffles(host, across):
    for n in 5, 33, 1000:
        for i, row in enumerate(shuffles(across)(n, 4).tolist()):
            seed, epoch = (i, 0) if across == "seeds" else (42, i)
            assert Spec(n, seed=seed).epoch(host, epoch) == row


@pytest.mark.plain_build
@pytest.mark.parametrize("case", STATISTICS, ids=lambda case: case[0].__name__)
def test_shuffles_are_uniform_and_independent(case):
    statistic, sizes, flawed = case
    for n, across in itertools.product(sizes, ["seeds", "epochs"]):
        assert abs(statistic(shuffles(across), n)) < LIMIT, (n, across)
    assert abs(statistic(flawed, sizes[-1])) > 2 * LIMIT


def test_blocks_take_turns_in_groups(host):
    """24 blocks of 10 or, for the first 7, of 11, mixed 6 at a time."""
    spec = Spec(247, "blocks", seed=5, block_size=12, blocks_mixed=6)
    starts = np.arange(24) * 10 + np.minimum(np.arange(24), 7)
    with spec.loader(host) as loader:
        epochs = np.array([[i for batch in loader for i in batch.indices] for _ in range(400)])
    blocks = np.searchsorted(starts, epochs, "right") - 1
    groups = blocks[:, :240].reshape(-1, 4, 10, 6)
    assert (np.sort(epochs) == np.arange(247)).all()
    assert (groups == groups[:, :, :1]).all()
    assert (np.sort(blocks[:, 240:]) == np.arange(7)).all()

    def score(rows, n):
        return position_by_value(lambda *_: rows, n)

    # Any block comes anywhere, and so does any sample within its block's turns.
    assert abs(score(groups[:, :, 0].reshape(-1, 24), 24)) < LIMIT
    assert abs(score(blocks[:, 240:], 7)) < LIMIT
    within = epochs - starts[blocks]
    turns = {block: within[blocks == block].reshape(400, -1) for block in (0, 7, 8)}
    assert abs(score(turns[0], 11)) < LIMIT
    assert abs(score(turns[7], 10)) < LIMIT
    assert abs(coincidences((turns[7] == turns[8]).sum(axis=1))) < LIMIT


@pytest.mark.parametrize("world", [2, 3, 4])
def test_ranks_that_divide_a_group_share_no_block(host, world):
    spec = Spec(240, "blocks", batch_size=7, world=world, block_size=10, blocks_mixed=6)
    blocks = [{i // 10 for i in spec.epoch(host, rank=rank)} for rank in range(world)]
    assert (sum(map(len, blocks)) == 24) == (6 % world == 0)
