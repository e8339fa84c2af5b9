"""Windows over documents, whole documents and padded batches, against transformers' collators."""

import pickle
from itertools import islice, pairwise

import lazytensor
import numpy as np
import pytest
from lazytensor import Dataset, Field, Loader

END = 7
ALL = {"positions": True, "labels": True, "cu_seqlens": True, "keys": "transformers"}


@pytest.fixture(scope="module")
def flatten():
    transformers = pytest.importorskip("transformers")
    return transformers.DataCollatorWithFlattening(
        return_flash_attn_kwargs=True, return_tensors="np"
    )


def offsets_of(lengths):
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def corpus(lengths, dtype=np.uint16):
    """Tokens whose documents each end with END, and their offsets."""
    offsets = offsets_of(lengths)
    tokens = np.random.default_rng(0).integers(END + 1, 100, offsets[-1]).astype(dtype)
    tokens[offsets[1:][np.asarray(lengths) > 0] - 1] = END
    return tokens, offsets


def pieces(tokens, offsets, first, window):
    inside = offsets[(offsets > first) & (offsets < first + window)]
    return np.split(tokens[first : first + window], inside - first)


def assert_flattened(batch, want):
    assert batch.keys() - {"i"} == want.keys()
    for key, value in want.items():
        if isinstance(value, int):
            assert (type(batch[key]), batch[key]) == (int, value), key
        else:
            assert batch[key].dtype == value.dtype, key
            assert batch[key].ravel().tolist() == value.ravel().tolist(), key


RNG = np.random.default_rng(1)
LENGTHS = {
    "mixed": RNG.integers(0, 40, 600),
    "long": RNG.integers(100, 900, 12),
    "one": [999],
    "sorted": np.sort(RNG.geometric(0.1, 3000)),
    "dense, then sparse": [1] * 4000 + [5000] + [2] * 900,
    "runs of empty ones": [0] * 3000 + [50, 3] + [0] * 5000 + [1, 700] + [0] * 2000,
}


@pytest.mark.parametrize("lengths", LENGTHS)
@pytest.mark.parametrize("bounds", ["offsets", "shards", "end_token"])
@pytest.mark.parametrize(("window", "stride"), [(33, 32), (600, 450)])
def test_windows_are_what_the_collator_makes(flatten, lengths, bounds, window, stride):
    tokens, offsets = corpus(LENGTHS[lengths])
    cuts = np.linspace(0, len(offsets) - 1, 8 if bounds == "shards" else 2).astype(int)
    for i, (a, b) in enumerate(pairwise(cuts)):
        np.save(f"t{i}.npy", tokens[offsets[a] : offsets[b]])
        np.save(f"o{i}.npy", offsets[a : b + 1].astype(np.int32))
    where = {"end_token": END} if bounds == "end_token" else {"offsets": "o*.npy"}
    field = Field("t*.npy", dtype="i64", window=window, stride=stride, **where, **ALL)
    loader = Loader({"input_ids": field}, 16, True, index_key="i")
    assert len(loader.dataset) == (len(tokens) - window) // stride + 1
    for batch in loader:
        cut = [p for i in batch["i"] for p in pieces(tokens, offsets, i * stride, window)]
        assert_flattened(batch, flatten([{"input_ids": piece} for piece in cut]))
        assert batch["labels"].shape == batch["position_ids"].shape == (len(batch["i"]), window)


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "i2", "u4", "i4", "u8", "i8"])
def test_tokens_of_any_integer_dtype(dtype):
    np.save("t.npy", np.array([1, END, 2, 3, END, END, 4, 5], dtype))
    field = Field("t.npy", window=4, end_token=END, positions=True, labels=True, cu_seqlens=True)
    (batch,) = Loader({"x": field}, 2)
    assert {key: np.asarray(value).tolist() for key, value in batch.items()} == {
        "x": [[1, END, 2, 3], [END, END, 4, 5]],
        "x_positions": [[0, 1, 0, 1], [0, 0, 0, 1]],
        "x_labels": [[-100, END, -100, 3], [-100, -100, -100, 5]],
        "x_cu_seqlens": [0, 2, 4, 5, 6, 8],
        "x_max_length": 2,
    }


def test_packed_samples_with_a_column_of_labels(flatten):
    tokens, offsets = corpus(LENGTHS["mixed"], np.int64)
    labels = np.where(tokens % 3, tokens, -100)
    common = {"offsets": offsets, "packed": True, "keys": "transformers"}
    fields = {
        "input_ids": Field(tokens, positions=True, cu_seqlens=True, **common),
        "labels": Field(labels, labels=True, **common),
    }
    for batch in Loader(fields, 50, True, index_key="i"):
        rows = [slice(offsets[i], offsets[i + 1]) for i in batch["i"]]
        want = flatten([{"input_ids": tokens[r], "labels": labels[r]} for r in rows])
        assert_flattened(batch, want)
        assert all(np.shape(batch[key]) == np.shape(want[key]) for key in want)


@pytest.mark.parametrize("window", [0, 16])
def test_offsets_need_not_start_at_0(window):
    tokens, offsets = corpus(LENGTHS["mixed"])

    def samples(values, part, **options):
        field = Field(values, offsets=part, window=window, positions=True, **options)
        return [{k: v.tolist() for k, v in b.items()} for b in Loader({"x": field}, 9)]

    for a, b, sliced in [(100, 500, False), (100, 601, True), (0, 500, True)]:
        part = offsets[a:b]
        covered = tokens[part[0] : part[-1]]
        want = samples(covered, part - part[0])
        assert samples(tokens, part, sliced=sliced) == samples(covered, part) == want
        if sliced:
            with pytest.raises(ValueError, match=r"leave the other rows out.*sliced=True"):
                samples(tokens, part)


@pytest.mark.parametrize("damage", [-5, 10**6, 2**62])
def test_corrupt_offsets_fail_the_windows_over_them(damage):
    tokens, offsets = corpus([10] * 500)
    offsets[250] = damage
    np.save("o.npy", offsets)
    with pytest.raises(ValueError, match=r"o\.npy.*corrupt offsets"):
        list(Loader({"x": Field(tokens, offsets="o.npy", window=20, positions=True)}, 4))
    with pytest.raises(ValueError, match=r"o\.npy.*corrupt offsets"):
        Dataset({"x": Field(tokens, offsets="o.npy", window=20, whole=True)})


@pytest.mark.parametrize("bounds", ["offsets", "end_token"])
def test_targets_are_a_row_on_and_skip_each_documents_first(bounds):
    tokens, offsets = corpus([5, 1, 3, 8, 7] * 10)
    where = {"offsets": offsets} if bounds == "offsets" else {"end_token": END}
    fields = {
        "x": Field(tokens, window=8),
        "y": Field(tokens, window=8, row_offset=1, labels=True, **where),
    }
    (batch,) = Loader(fields, 100)
    want = tokens.astype(np.int64)
    want[offsets[:-1]] = -100
    assert len(tokens) == 240
    assert batch["x"].ravel().tolist() == tokens[:232].tolist()
    assert batch["y"].ravel().tolist() == tokens[1:233].tolist()
    assert batch["y_labels"].ravel().tolist() == want[1:233].tolist()


def test_the_row_after_a_window():
    series = np.arange(10)
    fields = {"past": Field(series, window=3, stride=1), "next": Field(series, row_offset=3)}
    (batch,) = Loader(fields, 100)
    assert batch["past"].tolist() == [[i, i + 1, i + 2] for i in range(7)]
    assert batch["next"].tolist() == list(range(3, 10))


def test_jitter_moves_all_fields_alike_in_each_epoch():
    tokens, offsets = np.arange(200), np.arange(0, 201, 10)
    fields = {
        "x": Field(tokens, window=8, jitter=True, offsets=offsets, positions=True),
        "y": Field(tokens, window=8, row_offset=1),
        "audio": Field(np.arange(600), window=24, row_offset=3),
    }
    loader, origins = Loader(fields, 100, seed=3), []
    for _ in range(60):
        (batch,) = loader
        x = batch["x"]
        origins.append(int(x[0, 0]))
        assert x.ravel().tolist() == list(range(x[0, 0], x[0, 0] + 24 * 8))
        assert (batch["y"] == x + 1).all()
        assert (batch["audio"][:, ::3] == 3 * x + 3).all()
        assert (batch["x_positions"] == np.minimum(x % 10, np.arange(8))).all()
    assert set(origins) == set(range(8))

    other = Loader(fields, 5, rank=0, world_size=2, seed=4)
    assert [next(iter(other))["x"][0, 0] for _ in range(60)] != origins
    loader.set_epoch(17)
    other.load_state_dict(loader.state_dict())
    assert next(iter(other))["x"][0, 0] == origins[17]


def test_whole_documents_fill_windows_and_lose_nothing(flatten):
    lengths = [*np.random.default_rng(2).integers(0, 50, 3000), 64, 150]
    offsets = offsets_of(lengths)
    tokens = np.arange(1, offsets[-1] + 1)
    common = {"offsets": offsets, "window": 64, "whole": True}
    fields = {
        "input_ids": Field(tokens, mask=True, **common, **ALL),
        "twice": Field(2 * tokens, **common),
    }
    loader, seen = Loader(fields, 32, True), []
    assert len(loader.dataset) < 1.02 * len(tokens) / 64
    for batch in loader:
        ids, mask = batch["input_ids"], batch.pop("attention_mask")
        assert (batch.pop("twice") == 2 * ids).all()
        assert (mask == (ids > 0)).all()
        runs = np.split(ids.ravel(), batch["cu_seq_lens_q"][1:-1])
        seen += [run.tolist() for run in runs if run.any()]
        features = [{"input_ids": run, "labels": np.where(run, run, -100)} for run in runs]
        assert_flattened(batch, flatten(features))
    documents = np.split(tokens, offsets[1:-1])
    assert sorted(seen) == [d[i : i + 64].tolist() for d in documents for i in range(0, len(d), 64)]


@pytest.mark.parametrize(
    "form",
    [{}, {"row_offset": 1}, {"whole": True}, {"whole": True, "max_length": 20, "pad": 2}],
    ids=str,
)
def test_an_end_token_bounds_other_columns_as_offsets_do(form):
    rng = np.random.default_rng(3)
    offsets = offsets_of([*rng.integers(1, 50, 1000), 150, 9])
    tokens = rng.integers(3, 999, offsets[-1], np.uint16)
    tokens[offsets[1:-1] - 1] = 2
    labels = np.where(rng.random(len(tokens)) < 0.5, -100, tokens.astype(np.int32))

    def batches(cut, bounds, label_bounds):
        common = {"window": 64, "keys": "transformers", **form}
        fields = {
            "labels": Field(cut(labels), labels=True, mask=True, **common, **label_bounds),
            "weights": Field(cut(labels / 2), positions=True, **common, **label_bounds),
            "input_ids": Field(cut(tokens), dtype="i64", **common, **bounds),
        }
        return [{k: v.tolist() for k, v in batch.items()} for batch in Loader(fields, 32, True)]

    want = batches(lambda column: column, {"offsets": offsets}, {"offsets": offsets})
    assert batches(lambda column: np.split(column, [9001]), {"end_token": 2}, {}) == want


def test_stored_labels_are_padded_and_must_match_their_tokens():
    def fields(labels, **options):
        return {
            "x": Field(np.array([5, 2, 6, 7, 2, 8]), window=4, whole=True, end_token=2),
            "labels": Field(labels, window=4, whole=True, **options),
        }

    (batch,) = Loader(fields(np.arange(6)), 2)
    assert batch["labels"].tolist() == [[2, 3, 4, 5], [0, 1, -100, -100]]
    with pytest.raises(ValueError, match=r"cut alike.*has 6 rows, but .* has 5"):
        Dataset(fields(np.arange(5)))
    with pytest.raises(ValueError, match="differ in max_length"):
        Dataset(fields(np.arange(6), max_length=2))


def test_whole_documents_by_best_fit_and_cut_at_max_length():
    lengths = [2, 5, 9, 3, 4, 1]
    tokens = np.repeat(np.arange(1, 7), lengths)
    field = Field(tokens, offsets=offsets_of(lengths), window=8, whole=True, max_length=6, pad=-1)
    assert next(iter(Loader({"x": field}, 9)))["x"].tolist() == [
        [1, 1, 3, 3, 3, 3, 3, 3],
        [2, 2, 2, 2, 2, 4, 4, 4],
        [5, 5, 5, 5, 6, -1, -1, -1],
    ]


@pytest.mark.parametrize("side", ["left", "right"])
def test_padded_batches_are_what_the_collator_makes(side):
    transformers = pytest.importorskip("transformers")
    tokenizers = pytest.importorskip("tokenizers")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0, "b": 1, "pad": 2}, "a"))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="pad", padding_side=side
    )
    collate = transformers.DataCollatorForSeq2Seq(
        tokenizer, pad_to_multiple_of=8, return_tensors="np"
    )
    tokens, offsets = corpus(LENGTHS["mixed"] + 1, np.int64)
    common = {"offsets": offsets, "pad_multiple": 8, "pad_left": side == "left"}
    fields = {
        "input_ids": Field(tokens, pad=2, mask=True, keys="transformers", **common),
        "labels": Field(tokens + 1, keys="transformers", **common),
    }
    for batch in Loader(fields, 7, True, index_key="i"):
        rows = [tokens[offsets[i] : offsets[i + 1]] for i in batch.pop("i")]
        want = collate([{"input_ids": r.tolist(), "labels": (r + 1).tolist()} for r in rows])
        assert {k: v.tolist() for k, v in batch.items()} == {k: v.tolist() for k, v in want.items()}


def order_of(loader):
    return [int(i) for batch in loader for i in batch["i"]]


def ragged(lengths):
    tokens, offsets = corpus(lengths)
    return Dataset({"label": np.arange(len(lengths)), "x": Field(tokens, offsets=offsets)})


@pytest.mark.parametrize("indices", [None, range(2900, 7, -3)])
@pytest.mark.parametrize(("batch_size", "block_size"), [(1, 1), (7, 100), (300, 64), (32, 4096)])
def test_the_order_by_length_is_the_shuffle_with_its_blocks_sorted(indices, batch_size, block_size):
    lengths = np.random.default_rng(3).integers(0, 30, 3000).tolist()
    common = {"seed": 5, "indices": indices, "index_key": "i"}
    plain = Loader(ragged(lengths), 500, True, **common)
    by_length = Loader(plain.dataset, batch_size, "lengths", block_size=block_size, **common)
    for _ in range(2):
        shuffled, want = order_of(plain), []
        for number, at in enumerate(range(0, len(shuffled), block_size)):
            block = shuffled[at : at + block_size]
            want += sorted(block, key=lengths.__getitem__, reverse=number % 2 == 0)
        assert order_of(by_length) == want


def test_the_order_by_length_pads_little_and_resumes_on_other_ranks():
    lengths = np.random.default_rng(4).integers(5, 301, 3000)
    dataset = ragged(lengths)

    def ranks(count, batch_size, source=dataset):
        options = {"world_size": count, "index_key": "i", "seed": 1}
        return [Loader(source, batch_size, "lengths", rank=r, **options) for r in range(count)]

    assert sum(batch["x"].size for batch in ranks(1, 32)[0]) < 1.06 * lengths.sum()
    before, after = ranks(2, 16), ranks(3, 5)
    steps = list(islice(zip(*before, strict=True), 11))
    state = before[0].state_dict()
    for loader in after:
        loader.load_state_dict(state)
    steps += zip(*after, strict=True)
    assert order_of(batch for step in steps for batch in step) == order_of(ranks(1, 100)[0])
    with pytest.raises(ValueError, match="other lengths"):
        ranks(1, 8, ragged(lengths[::-1]))[0].load_state_dict(state)


def test_what_cannot_be_ordered_by_length():
    with pytest.raises(ValueError, match="needs a field with offsets"):
        Loader({"x": np.arange(9)}, 2, "lengths")
    with pytest.raises(ValueError, match="at most 4096"):
        Loader(ragged([1, 2]), 2, "lengths", block_size=4097)
    with pytest.raises(ValueError, match="a mixture cannot"):
        Loader(lazytensor.Mix([ragged([1, 2]), ragged([3])]), 2, "lengths")


class Doubled(Dataset):
    def __getitem__(self, index):
        return {key: 2 * value for key, value in super().__getitem__(index).items()}


def test_samples_by_index_subclasses_and_pickles():
    tokens, offsets = np.arange(1, 7), np.array([0, 1, 4, 6])
    windows = Dataset({"x": Field(tokens, offsets=offsets, window=3, **ALL)})
    sample = pickle.loads(pickle.dumps(windows))[1]
    assert {key: value.tolist() for key, value in sample.items()} == {
        "x": [4, 5, 6],
        "position_ids": [0, 0, 1],
        "labels": [-100, -100, 6],
    }
    (batch,) = Loader(windows, 2, framework=None)
    assert isinstance(batch["labels"], lazytensor.Tensor)
    assert batch["max_length_q"] == 2

    left = Doubled({"x": Field(tokens, offsets=offsets, pad_left=True, mask=True)})
    assert [s["x"].tolist() for s in left.__getitems__([0, 1])] == [[2], [4, 6, 8]]
    (batch,) = Loader(left, 3)
    assert batch["x"].tolist() == [[0, 0, 2], [4, 6, 8], [0, 10, 12]]
    assert batch["x_mask"].tolist() == [[0, 0, 1], [1, 1, 1], [0, 1, 1]]


TOKENS, OFFSETS = np.arange(12, dtype=np.uint8), np.array([0, 5, 12])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 4, "positions": True}, "give offsets or an end_token"),
        ({"end_token": 1}, "needs a window"),
        ({"window": 4, "end_token": 1, "offsets": OFFSETS}, "in place of offsets"),
        ({"window": 4, "end_token": 1.5}, "must be an integer"),
        ({"window": 4, "end_token": 300, "dtype": "i64"}, "the end_token of"),
        ({"window": 4, "end_token": 1, "dtype": "f32"}, "need a vector of integers"),
        ({"offsets": OFFSETS, "cu_seqlens": True}, "padded ones take a mask"),
        ({"offsets": OFFSETS, "whole": True}, "a window below"),
        ({"offsets": OFFSETS, "window": 4, "whole": True, "jitter": True}, "no jitter"),
        ({"offsets": OFFSETS, "row_offset": 1}, "cut by number"),
        ({"offsets": OFFSETS, "window": 4, "pad_left": True}, "on the left"),
        ({"offsets": OFFSETS, "window": 4, "packed": True}, "one length"),
        ({"window": 12, "row_offset": 1}, "longer than the 12 rows"),
        ({"window": 4, "row_offset": 2**64 - 1}, "longer than the 12 rows"),
        ({"window": 8, "jitter": True}, "longer than the 12 rows"),
        ({"jitter": True}, "needs a window"),
        ({"sliced": True}, "needs offsets"),
        ({"keys": "hf"}, "None or 'transformers'"),
    ],
)
def test_options_that_do_not_go_together(options, message):
    with pytest.raises((ValueError, OverflowError), match=message):
        Dataset({"x": Field(TOKENS, **options)})


def test_fields_that_would_not_be_cut_alike():
    whole = {"window": 8, "whole": True}
    for a, b, message in [
        (whole, Field(TOKENS, offsets=np.array([0, 7, 12]), **whole), "differ in length"),
        (whole, Field(TOKENS, window=6), "packed in every field"),
        ({"window": 5}, Field(TOKENS[:11], window=5), "has 12 rows, but .* has 11"),
        ({"window": 4, "jitter": True}, Field(TOKENS[:2]), "'y' has none that can move"),
        ({"labels": True, "keys": "transformers"}, None, "'labels' is the name for a part of 'x'"),
    ]:
        other = {"y": b} if b else {"labels": TOKENS[:2]}
        with pytest.raises(ValueError, match=message):
            Dataset({"x": Field(TOKENS, offsets=OFFSETS, **a), **other})


@pytest.mark.plain_build
@pytest.mark.parametrize("form", [{"window": 24}, {"window": 24, "whole": True}, {"packed": True}])
def test_no_document_attends_to_another(torch, form):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=100, num_hidden_layers=2, **sizes)
    llama = transformers.LlamaForCausalLM(config).eval().requires_grad_(False)
    tokens, offsets = corpus([5, 9, 3, 14, 2, 11, 6, 8, 17])
    field = Field(tokens, dtype="i64", offsets=offsets, **form, **ALL)
    batch = next(iter(Loader({"input_ids": field}, 3, framework="torch")))
    packed = llama(**batch, use_cache=False)

    runs = batch["input_ids"].ravel().tensor_split(batch["cu_seq_lens_q"][1:-1].tolist())
    alone = [llama(run[None]).logits[0] for run in runs]
    assert len(runs) > len(batch["input_ids"])
    torch.testing.assert_close(packed.logits.flatten(0, 1), torch.cat(alone), atol=1e-5, rtol=0)
    losses = [
        torch.nn.functional.cross_entropy(logits[:-1], run[1:], reduction="none")
        for logits, run in zip(alone, runs, strict=True)
        if run.any()
    ]
    torch.testing.assert_close(packed.loss, torch.cat(losses).mean())
    # The comparison can tell: without the positions, documents do see each other.
    leaking = llama(batch["input_ids"], use_cache=False).logits.flatten(0, 1)
    assert (leaking - torch.cat(alone)).abs().max() > 1e-2
