"""The GPU kit and the demo, on the fake driver."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections import namedtuple
from pathlib import Path

import pytest
from cli.conftest import BUILD, FAKE, ROOT

pytestmark = pytest.mark.plain_build

HERE = Path(__file__).parent
Record = namedtuple("Record", "kind label seconds bytes host_bytes note card")
# make check runs every test program, so the quickest do for the rest.
QUICK = ["test-gpu-dlpack", "test-gpu-streams"]
# Leaves a process behind in a session of its own, too.
HANG = 'setsid sleep 600 & echo "ok 1 - the first case"; touch "$PWD/../hanging"; sleep 600'


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if not (FAKE / "libcuda.so.1").exists():
        pytest.skip("the fake CUDA driver is not built")
    folder = tmp_path_factory.mktemp("built")
    subprocess.run([ROOT / "scripts" / "make-kit.sh", folder], check=True)
    return folder / "gpu-kit"


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


class Kit:
    """A copy of the kit, on a host that has only the usual commands, and no Python."""

    def __init__(self, built, here):
        self.path, self.here = here / "the kit", here
        shutil.copytree(built, self.path)
        for program in self.path.glob("bin/test-*"):
            if program.name not in QUICK:
                write_script(program, "echo 'ok 1 - a case'")
        for folder in "bin", "memory":
            (here / folder).mkdir()
        self.add_command("python3", "echo 'python3: not found'; exit 127")
        self.env = {
            "PATH": f"{here}/bin:/usr/bin:/bin",
            "LD_LIBRARY_PATH": str(FAKE),
            "CUDA_HOME": str(here),
            "KIT_MEMORY_FOLDER": str(here / "memory"),
            "KIT_UNDER_TEST": str(here),
        }
        for tool in "ncu", "compute-sanitizer":
            self.add_command(tool, "echo 'Device not supported'; exit 1")

    def add_command(self, name, text):
        write_script(self.here / "bin" / name, text)

    def replace(self, program, text):
        write_script(self.path / "bin" / program, text)

    def start(self, *args):
        command = [self.path / "run", "--logs", "logs", *args]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=self.env, text=True, **pipes)

    def finish(self, process, status):
        """Checks what holds for every run, and returns the report."""
        output, errors = process.communicate(timeout=300)
        assert (process.returncode, errors) == (status, ""), output
        assert not self.processes()
        assert not [*self.here.glob("gpu-kit-*"), *self.here.glob("memory/*")]
        report = self.log("report.md")
        assert sorted(report.splitlines()) == sorted(output.splitlines()[:-1])
        assert "This is the fake driver" in report
        assert "| met" not in report and "missed" not in report
        rows = report.partition("## Summary")[0].partition("|---:|---|---|---|\n")[2]
        assert all("| fake driver" in row for row in rows.strip().splitlines())
        assert {record.card for record in self.records()} == {"fake driver"}
        return report

    def run(self, *args, status=0):
        return self.finish(self.start(*args), status)

    def processes(self):
        found = []
        for environment in Path("/proc").glob("[0-9]*/environ"):
            try:
                if f"KIT_UNDER_TEST={self.here}\0".encode() in environment.read_bytes():
                    found.append(environment.parent.name)
            except OSError:
                continue
        return found

    def log(self, name):
        return (self.here / "logs" / name).read_text()

    def records(self):
        return [Record(*line.split("|")) for line in self.log("figures.txt").splitlines()]

    def notes(self, kind):
        return {record.label: record.note for record in self.records() if record.kind == kind}


@pytest.fixture
def kit(built, here):
    return Kit(built, here)


def listed(report, title):
    return report.partition(f"\n{title}:\n\n")[2].partition("\n\n")[0]


def test_the_whole_kit_runs(kit):
    kit.add_command("python3", f'exec "{sys.executable}" "$@"')
    kit.env["PYTHONPATH"] = f"{HERE / 'kit_torch'}:{HERE}"
    report = kit.run("all", ".", "1", "4")

    assert " 0 failed, " in report and " 0 stopped, 0 not run." in report
    programs = {source.stem for source in ROOT.glob("tests/api/*/test-gpu-*.c")}
    ran = kit.notes("passed") | kit.notes("skipped")
    assert programs <= {label.partition(",")[0] for label in ran}
    assert {"test-gpu-dlpack", "smoke: a load into PyTorch"} <= set(kit.notes("passed"))
    assert "cases passed" in ran["test-gpu-dlpack"]
    assert "Device not supported" in kit.notes("skipped")["ncu: the operations"]

    figures = kit.notes("figure")
    for group in "large", "many tensors", "warm":
        for way in "", ", prepared", " into PyTorch", " into PyTorch, prepared":
            assert f"{group}: lazytensor{way}" in figures
    assert "off the clock" in figures["large: lazytensor, prepared"]
    assert {
        "large: the streamer, a pass",
        "batches: lazytensor, to the GPU",
        "cold: lazytensor from Python",
        "operations: add F32",
        "probe, costs: cuEventCreate",
        "probe, copies: 256 KiB each, on 2 streams",
        "probe, page cache: mapping, 1 at once",
    } <= set(figures)
    assert any(label.startswith("sweep: 8 MiB chunks") for label in figures)
    facts = kit.notes("fact")
    assert facts["probe, beside a busy stream: cuCtxSynchronize, which must"].startswith("waits")
    assert facts["probe, streams: a busy stream"] == "holds up 0 of 40 others"
    assert facts["probe, after a fork: registered, with MADV_DONTFORK"] == "stays coherent"
    # No peer can use the stand-in for PyTorch.
    assert "large: InstantTensor, MMAP: status 1" in listed(
        report, "Peers and tools that did not work"
    )


def test_it_runs_on_its_own_glibc_and_repeats_its_measurements(kit):
    kit.env["KIT_OWN_LIBC"] = "1"
    report = kit.run("bench", ".", "2", "2")
    assert "| warm: lazytensor | 2 |" in report
    assert "python3: not found" in kit.notes("skipped")["large: lazytensor into PyTorch"]

    env = {"LD_LIBRARY_PATH": f"{kit.path}/lib:{kit.path}/libc"}
    command = [kit.path / "libc/ld.so", "--list", kit.path / "bin" / QUICK[0]]
    needed = subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout
    assert all(str(kit.path) in line or "vdso" in line for line in needed.splitlines())


def test_a_deadline_leaves_every_partial_result_and_a_turn_for_the_tests(kit):
    kit.replace("driver-probe", f"""echo '{{"seconds": 0.25, "label": "so far"}}'; {HANG}""")
    kit.replace("test-device", HANG)
    start = time.monotonic()
    report = kit.run("--deadline", "10", "all", ".", "1", "2", status=3)
    assert time.monotonic() - start < 15

    assert {"large: lazytensor", "probe, costs: so far"} <= set(kit.notes("figure"))
    assert "test-gpu-streams" in kit.notes("passed")
    assert "- probe, costs" in listed(report, "Stopped before the end")
    assert "- test-device" in listed(report, "Stopped before the end")
    assert "- cold: lazytensor\n" in listed(report, "Not run")
    assert "== test-device, on the fake driver\nok 1 - the first case" in kit.log("tests.log")
    assert "% | not judged: fake driver" in report
    assert "| cold, of the disk | 90% | not run |" in report


def test_sigterm_leaves_the_summary(kit):
    kit.replace("driver-probe", HANG)
    process = kit.start("all", ".", "1", "2")
    while not (kit.here / "hanging").exists():
        assert process.poll() is None
        time.sleep(0.05)
    assert "large: lazytensor" in kit.notes("figure")
    process.send_signal(signal.SIGTERM)
    report = kit.finish(process, 143)
    assert listed(report, "Stopped before the end") == "- probe, costs"
    assert "- test-device\n" in listed(report, "Not run")
    assert "| large, of the pinned copy | 90% |" in report
    assert "== probe, costs, on the fake driver" in kit.log("bench.log")


def test_a_failure_is_named_and_the_tools_are_used(kit):
    kit.replace("test-gpu-save", "echo 'ok 1 - a'; echo 'not ok 2 - b: wrong'; exit 1")
    kit.replace("test-gpu-load", "echo 'skipped: too few GPUs'; exit 77")
    kit.add_command("compute-sanitizer", 'echo "$@"; case $* in *-quant) exit 1; esac')
    report = kit.run("test", ".", "1", "2", status=1)
    assert set(kit.notes("failed")) == {"test-gpu-save", "compute-sanitizer: test-gpu-quant"}
    assert "1 of 2 cases failed; not ok 2 - b: wrong" in listed(report, "**Failed**")
    assert kit.notes("skipped")["test-gpu-load"] == "too few GPUs"
    assert "--error-exitcode 1" in kit.log("tools.log")


def test_a_full_disk_moves_the_large_model_to_memory_and_ncu_leaves_the_clocks(kit):
    kit.add_command(
        "df", "echo; case $2 in */memory) echo - - - 99999 ;; *) echo - - - 9999 ;; esac"
    )
    kit.add_command("ncu", 'echo "$@"')
    kit.replace("driver-probe", "")
    kit.run("bench", ".", "1", "2")
    assert "for only 9 MB" in kit.notes("fact")["the large model"]
    assert {"writing: large, 16 MB", "large: lazytensor"} <= set(kit.notes("figure"))
    assert "--clock-control none" in kit.log("tools.log")


def test_without_a_gpu_it_says_only_that(kit):
    kit.env["CUDA_VISIBLE_DEVICES"] = ""
    process = kit.start()
    (line,) = process.communicate()[0].splitlines()
    assert line.startswith("No GPU is usable: ")
    assert process.returncode == 1


def test_a_file_that_stays_cached_is_not_called_cold(built):
    file = os.memfd_create("cached", 0)
    os.write(file, bytes(1 << 20))
    command = [built / "ours", "probe", "cold", f"/proc/self/fd/{file}"]
    said = subprocess.check_output(command, pass_fds=[file], text=True)
    os.close(file)
    assert said == "not cold: 100% stayed cached\n"


def test_targets_are_judged_on_the_best_times(built):
    figures = [
        ("large: pinned copy", 0.3, 16e9, "", ""),
        ("large: lazytensor", 0.4, 16e9, 100 << 20, ""),
        ("large: lazytensor", 0.32, 16e9, 257 << 20, ""),
        ("large: lazytensor into PyTorch", 0.34, 16e9, "", ""),
        ("large: InstantTensor, MMAP", 0.5, 16e9, "", ""),
        ("large: InstantTensor, URING_BUFFERED", 0.33, 16e9, "", ""),
        ("large: safetensors' prefetch, 8 threads", 0.68, 16e9, "", ""),
        ("large: fastsafetensors", 0.1, 8e9, "", ""),
        ("cold: the disk alone", 1, 2e9, "", ""),
        ("cold: lazytensor", 0.5, 2e9, "", "not cold: 100% stayed cached"),
    ]
    lines = ["|".join(map(str, ("figure", *figure, "a card"))) for figure in figures]
    Path("figures").write_text("\n".join(lines) + "\n")
    Path("planned").write_text("large: lazytensor\n")
    command = ["awk", "-f", built / "scripts/summary.awk", "planned", "figures"]
    assert {
        "| large, of the pinned copy | 90% | 93.8% | met |",
        "| large into PyTorch, of the pinned copy | 90% | 88.2% | **missed** |",
        "| large, host memory taken | at most 256 MiB | 257.0 MiB | **missed** |",
        "| large, into PyTorch, over InstantTensor | ahead | 0.971x | **missed** |",
        "| large, into PyTorch, over safetensors' prefetch | ahead | 2.000x | met |",
        "| large, into PyTorch, over fastsafetensors | ahead | not run | |",
        "| cold, of the disk | 90% | 200.0% | not judged: not cold |",
    } <= set(subprocess.run(command, capture_output=True, text=True).stdout.splitlines())


@pytest.mark.parametrize(
    ("visible", "said"),
    [("0", "hash the same on cuda:0 (fake driver)"), ("", "the load onto one is skipped")],
)
def test_the_demo_checks_hashes_on_a_gpu_if_there_is_one(built, visible, said):
    subprocess.run([BUILD / "bench/sample", "m.safetensors", "2", "llama"], check=True)
    env = {**os.environ, "LD_LIBRARY_PATH": str(FAKE), "CUDA_VISIBLE_DEVICES": visible}
    code = "import demo; demo.load_onto_gpu(demo.Path('m.safetensors'))"
    env["PYTHONPATH"] = str(ROOT / "bench")
    assert said in subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
