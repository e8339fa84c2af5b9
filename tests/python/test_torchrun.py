"""The programs in examples/torchrun/, as real jobs that resume on more ranks."""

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


def torchrun(folder, ranks, *job, fails=False):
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
    done = subprocess.run(
        [*launcher, *job, f"--init-method=file://{folder}/ranks-{ranks}"],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert bool(done.returncode) == fails, done.stderr
    return done.stderr if fails else done.stdout


def logged_steps(folder):
    """For each step, the samples of each rank."""
    by_step = defaultdict(list)
    for log in folder.glob("samples-*.txt"):
        for line in log.read_text().splitlines():
            step, *rows = map(int, line.split())
            by_step[step].append(np.array(rows, int))
    return [by_step[step] for step in sorted(by_step)]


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

    job = TRAIN, "x-*.npy", "y.npy", "run"
    assert f"saved step {STEPS} from 2 ranks" in torchrun(tmp_path, 2, *job, f"--steps={STEPS}")
    assert f"saved step {2 * STEPS + 1} from 3 ranks" in torchrun(tmp_path, 3, *job)

    steps = logged_steps(tmp_path / "run")
    assert [len(batches) for batches in steps] == [2] * STEPS + [3] * (STEPS + 1)
    seen = [row for batches in steps for batch in batches for row in batch]
    assert sorted(seen) == list(range(SAMPLES)) != seen

    saved = load_file(tmp_path / "run" / "state.safetensors")
    trained = np.c_[saved["model.weight"], saved["model.bias"]]
    np.testing.assert_allclose(trained, replay(x, y, steps), atol=1e-4)


# Rank 1 is killed while it writes its part of the second checkpoint.
DYING = f"""
import os, runpy, signal, lazytensor
save = lazytensor.save
def die(done, total):
    os.kill(os.getpid(), signal.SIGKILL)
def save_or_die(state, path):
    save(state, path, progress=die if (state["step"], os.environ["RANK"]) == (6, "1") else None)
lazytensor.save = save_or_die
runpy.run_path({str(TRAIN.with_name("fsdp.py"))!r}, run_name="__main__")
"""


@pytest.mark.plain_build
def test_an_fsdp_job_that_is_killed_in_a_save_on_two_ranks_resumes_on_three(torch):
    transformers = pytest.importorskip("transformers")
    from torch.distributed.checkpoint.state_dict_loader import _load_state_dict_from_keys

    sizes = {"hidden_size": 32, "intermediate_size": 50, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=101, num_hidden_layers=2, tie_word_embeddings=True, **sizes
    )
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).bfloat16().save_pretrained("hub")
    samples = np.random.default_rng(1).integers(101, size=(8 * 12, 16), dtype="u2")
    np.save("tokens.npy", samples.reshape(-1))
    Path("dying.py").write_text(DYING)
    job, here = ("hub", "tokens.npy", "run", "--length=16", "--save-every=3"), Path.cwd()

    assert "SIGKILL" in torchrun(here, 2, "dying.py", *job, fails=True)
    before = logged_steps(Path("run"))
    assert (len(before), lazytensor.load("run/checkpoint")["step"]) == (6, 3)
    for log in Path("run").glob("samples-*.txt"):
        log.unlink()
    torchrun(here, 3, TRAIN.with_name("fsdp.py"), *job)
    steps = [np.concatenate(it) for it in before[:3] + logged_steps(Path("run"))]
    assert sorted(np.concatenate(steps)) == list(range(len(samples)))
    assert [set(it) for it in steps[:6]] == [set(np.concatenate(it)) for it in before]

    unbroken = transformers.LlamaForCausalLM.from_pretrained("hub", dtype=torch.float32)
    optimizer = torch.optim.AdamW(unbroken.parameters(), lr=1e-4)
    for rows in steps:
        ids = torch.from_numpy(samples[rows].astype("i8"))
        unbroken(input_ids=ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    with pytest.warns(UserWarning, match="single process"):
        saved = _load_state_dict_from_keys(checkpoint_id="run/checkpoint")
    assert saved["step"] == 8
    # Each step moves a weight by about 1e-4.
    torch.testing.assert_close(saved["model"], dict(unbroken.state_dict()), rtol=0, atol=5e-6)
    for name, parameter in unbroken.named_parameters():
        kept = saved["optimizer"]["state"][name]
        torch.testing.assert_close(kept, optimizer.state[parameter], rtol=1e-3, atol=1e-8)
