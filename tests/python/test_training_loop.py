"""A Loader in the loops that people train with: by steps, under Accelerate, and in a Trainer."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from lazytensor import Dataset, Field, Loader, Mix
from ranks import on_ranks


def numbers(count=10, batch_size=3, **options):
    return Loader({"x": np.arange(count)}, batch_size, True, **options)


def values(batches, count=None):
    return [batch["x"].tolist() for batch in itertools.islice(batches, count)]


@pytest.mark.parametrize("tail", ["keep", "drop", "pad"])
def test_steps_run_on_and_any_can_be_sought(tail):
    options = {"count": 19, "rank": 1, "world_size": 2, "tail": tail}
    by_epoch, loader = numbers(**options), numbers(**options)
    want = [batch for _ in range(4) for batch in values(by_epoch)]
    assert [batch for _ in want[::2] for batch in values(loader.steps(), 2)] == want
    assert loader.step == len(want)
    for step in reversed(range(len(want))):
        loader.seek(step)
        assert loader.step == step
        assert values(loader) == want[step : (step // len(loader) + 1) * len(loader)]


def test_a_transform_that_fails_loses_no_batch():
    failures = [StopIteration(), KeyError("once")]

    def transform(batch):
        if failures:
            raise failures.pop()
        return batch["x"].tolist()

    steps = numbers(transform=transform).steps()
    for error in KeyError, RuntimeError:
        with pytest.raises(error):
            next(steps)
    assert list(itertools.islice(steps, 6)) == values(numbers().steps(), 6)
    assert list(numbers(transform=lambda batch: None)) == [None] * 4


def batches_by_group(rank):
    from torch.distributed.device_mesh import init_device_mesh

    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    with pytest.raises(ValueError, match="'a' may or may not be data-parallel"):
        numbers(group=init_device_mesh("cpu", (2, 2), mesh_dim_names=("a", "b")))
    both = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp_replicate", "dp_shard"))
    for group in mesh, mesh["dp"], mesh.get_group("dp"):
        assert values(numbers(24, group=group)) == values(numbers(24, rank=rank // 2, world_size=2))
    assert values(numbers(24, group=both)) == values(numbers(24, rank=rank, world_size=4))


def test_a_group_or_a_mesh_gives_the_data_parallel_rank(torch):
    on_ranks(4, batches_by_group)


@pytest.fixture
def accelerate(torch):
    accelerate = pytest.importorskip("accelerate")
    yield accelerate
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)


def test_accelerate_saves_the_position_and_skips(accelerate, torch):
    assert not isinstance(numbers(), torch.utils.data.DataLoader)
    want = values(numbers().steps(), 12)
    first = accelerate.Accelerator(cpu=True)
    loader = first.prepare(numbers())
    values(loader.steps(), 6)
    first.save_state("state")
    assert type(pickle.loads(pickle.dumps(loader))) is type(copy.copy(loader)) is Loader
    for skips in False, True:
        second = accelerate.Accelerator(cpu=True)
        loader = second.prepare(numbers())
        second.load_state("state")
        rest = second.skip_first_batches(loader, 2) if skips else loader
        assert values(rest) + values(loader) == want[6:]
    loader = numbers()
    assert values(accelerate.skip_first_batches(loader, 3)) == want[3:4]
    assert values(accelerate.skip_first_batches(loader, 4)) + values(loader) == want[8:]


def tokens_loader(batch_size, weights=(2, 1)):
    rng = np.random.default_rng(0)
    options = {"window": 8, "dtype": "i64", "end_token": 0, "labels": True, "keys": "transformers"}
    sources = [
        Dataset({"input_ids": Field(rng.integers(0, 32, size, np.uint16), **options)}, "torch")
        for size in (160, 96)
    ]
    return Loader(Mix(sources, weights), batch_size, True)


def train(trainer_class, loader, folder, steps, checkpoint=None):
    """The samples that the model saw, and its weights in the end."""
    import transformers

    transformers.set_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.LlamaConfig(vocab_size=32, num_hidden_layers=1, **sizes)
    model, seen = transformers.LlamaForCausalLM(config), []
    model.model.embed_tokens.register_forward_pre_hook(lambda _, x: seen.extend(x[0].tolist()))
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=steps,
        save_steps=5,
        gradient_accumulation_steps=2,
        use_cpu=True,
        disable_tqdm=True,
        report_to=[],
    )
    trainer_class(model, arguments, train_dataset=loader).train(checkpoint)
    return seen, model.lm_head.weight.detach()


def stock_trainer():
    class Trainer(pytest.importorskip("transformers").Trainer):
        def get_train_dataloader(self):
            return self.train_dataset

    return Trainer


def our_trainer():
    pytest.importorskip("transformers")
    from lazytensor.transformers import Trainer

    return Trainer


@pytest.mark.parametrize("trainer", [stock_trainer, our_trainer])
def test_a_trainer_resumes_to_the_same_weights(accelerate, trainer):
    seen, weights = train(trainer(), tokens_loader(4), "whole", 10)
    steps = itertools.islice(tokens_loader(4).steps(), 20)
    assert seen == [row for batch in steps for row in batch["input_ids"].tolist()]
    rest, resumed = train(trainer(), tokens_loader(4), "rest", 10, "whole/checkpoint-5")
    assert rest == seen[40:] and resumed.equal(weights)


def test_our_trainer_resumes_with_another_batch_size_or_other_weights(accelerate):
    seen, _ = train(our_trainer(), tokens_loader(4), "whole", 10)
    rest, _ = train(our_trainer(), tokens_loader(2), "rest", 10, "whole/checkpoint-5")
    assert rest == seen[40:60]
    loader = tokens_loader(4, [0, 1])
    train(our_trainer(), loader, "annealed", 7, "whole/checkpoint-5")
    assert loader.taken == [27, 13 + 16]
