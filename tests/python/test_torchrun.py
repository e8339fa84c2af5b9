"""examples/torchrun/train.py, as a real job that resumes on more ranks."""

import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from safetensors.numpy import load_file

TRAIN = Path(__file__).resolve().parents[2] / "examples" / "torchrun" / "train.py"
# Twenty steps of 16, then twenty of 24, and then 2 samples for 3 ranks.
SAMPLES, STEPS, BATCH = 802, 20, 8


def torchrun(folder, ranks, *options):
    """The ranks meet through files, so that nothing listens beyond the loopback."""
    env = {
        **os.environ,
        "PYTHONPATH": str(Path(lazytensor.__file__).parents[1]),
        "GLOO_SOCKET_IFNAME": "lo",
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
    }
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    launcher += ["--local-addr=127.0.0.1", "--rdzv-backend=c10d", "--rdzv-conf=store_type=file"]
    launcher += [f"--rdzv-endpoint={folder}/agents-{ranks}"]
    job = [TRAIN, "x-*.npy", "y.npy", "run", f"--init-method=file://{folder}/ranks-{ranks}"]
    done = subprocess.run(
        [*launcher, *job, *options],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def replay(x, y, steps):
    """The same training in numpy, with the bias as a last column."""
    x = np.c_[x, np.ones(len(x))]
    weights = velocity = np.zeros((10, x.shape[1]))
    for batches in steps:
        rows = np.concatenate(batches)
        odds = np.exp(x[rows] @ weights.T)
        error = odds / odds.sum(1, keepdims=True) - np.eye(10)[y[rows]]
        velocity = 0.9 * velocity + error.T @ x[rows] / (BATCH * len(batches))
        weights = weights - 0.1 * velocity
    return weights


@pytest.mark.plain_build
def test_a_job_stops_on_two_ranks_resumes_on_three_and_sees_each_sample_once(tmp_path):
    pytest.importorskip("torch")
    x = np.random.default_rng(1).standard_normal((SAMPLES, 12), "f4")
    y = x[:, :10].argmax(1)
    for number, shard in enumerate(np.array_split(x, 3)):
        np.save(tmp_path / f"x-{number}.npy", shard)
    np.save(tmp_path / "y.npy", y)

    assert f"saved step {STEPS} from 2 ranks" in torchrun(tmp_path, 2, f"--steps={STEPS}")
    assert f"saved step {2 * STEPS + 1} from 3 ranks" in torchrun(tmp_path, 3)

    by_step = defaultdict(list)
    for log in (tmp_path / "run").glob("samples-*.txt"):
        for line in log.read_text().splitlines():
            step, *rows = map(int, line.split())
            by_step[step].append(np.array(rows, int))
    steps = [by_step[step] for step in sorted(by_step)]
    assert [len(batches) for batches in steps] == [2] * STEPS + [3] * (STEPS + 1)
    seen = [row for batches in steps for batch in batches for row in batch]
    assert sorted(seen) == list(range(SAMPLES)) != seen

    saved = load_file(tmp_path / "run" / "state.safetensors")
    trained = np.c_[saved["model.weight"], saved["model.bias"]]
    np.testing.assert_allclose(trained, replay(x, y, steps), atol=1e-4)
