"""examples/feed-cuda, on the fake driver."""

import re

import numpy as np
import pytest
from conftest import BUILD

EXAMPLE = BUILD / "examples" / ".libs" / "feed-cuda"
BATCH, CONTEXT = 16, 1024


@pytest.mark.parametrize("schedule", ["late", "eager", "1"])
def test_the_stream_reads_every_window_once(tool, tmp_path, fake_gpu, schedule):
    steps = 45  # more than the loader has buffers
    tokens = np.random.default_rng(0).integers(0, 1 << 16, steps * BATCH * CONTEXT + 9, "u2")
    for i, part in enumerate(np.split(tokens, [1000, 300_001])):
        np.save(tmp_path / f"part-{i}.npy", part)
    windows = np.lib.stride_tricks.sliding_window_view(tokens, CONTEXT + 1)[::CONTEXT]

    env = {**tool.env, "FAKE_CUDA_SCHEDULE": schedule}
    done = tool.run(tmp_path / "part-*.npy", program=EXAMPLE, env=env)
    assert done.returncode == 0, done.stderr
    result, waits = done.stdout.splitlines()
    assert result == f"{steps} batches, token sum {windows.sum(dtype='i8')}"
    assert re.fullmatch(r"\d+ waits: .* storage, .* gathering, [\d.]+ ms for the GPU", waits)


def test_it_says_why_it_cannot_start(tool, tmp_path, fake_gpu):
    done = tool.run(tmp_path / "none-*.npy", program=EXAMPLE)
    assert done.returncode == 1
    assert "none-*.npy" in done.stderr

    done = tool.run("x", program=EXAMPLE, env={**tool.env, "CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 1
    assert "cannot use cuda:0" in done.stderr
