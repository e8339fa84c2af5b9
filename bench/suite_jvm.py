"""The benchmark's suite for the jar. Each docstring is a heading."""

import json
import shutil
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from data import WIDE_ROWS, ensure
from race import BUILD, CORES, HERE, wake_memory, warm
from targets import judge, verdicts

JAR = BUILD / "jvm" / "lazytensor.jar"
JDK = BUILD / "jvm" / "jdk" / "bin"
FROM_C = [str(BUILD / "bench" / "jvm")]
FROM_JAVA = [str(JDK / "java"), "--enable-native-access=ALL-UNNAMED", "-cp", f"{JAR.name}:.", "Jvm"]
# Enough of each job for the JVM to have compiled it by half way.
REPEATS = {"last": 40_000, "load": 50, "channel": 6, "channels": 6, "epoch": 20}


@dataclass
class Times:
    first: float  # the best of each process's first repeat
    later: float  # the best of each process's median over the second half of its repeats


def compare(ways: dict[str, list[str]], path: Path, rounds: int, folder: str) -> list[Times]:
    """Runs each way in a process of its own in each round, and prints a table."""
    runs: dict[str, list[list[float]]] = {name: [] for name in ways}
    checks = set()
    for _ in range(rounds):
        for name, command in ways.items():
            job = command[-1].removesuffix("-confined")
            if job != "last":
                warm(path)
            if job not in ("last", "epoch"):
                wake_memory(path)
            arguments = [str(path.absolute()), str(REPEATS[job])]
            output = subprocess.check_output([*command, *arguments], cwd=folder)
            runs[name].append(json.loads(output)["times"])
            checks.add(json.loads(output)["check"])
    if len(checks) != 1:
        raise SystemExit(f"{path}: the programs did not read the same bytes")
    found = [
        Times(min(t[0] for t in each), min(statistics.median(t[len(t) // 2 :]) for t in each))
        for each in runs.values()
    ]
    print("| | first, ms | later, ms | time ratio |\n|---|---:|---:|---:|")
    for name, times in zip(ways, found, strict=True):
        ratio = times.later / found[0].later
        print(f"| {name} | {1e3 * times.first:.1f} | {1e3 * times.later:.4g} | {ratio:.2f} |")
    print(flush=True)
    return found


def judge_over_c(work: str, java: Times, c: Times) -> None:
    judge(f"Java, {work}: time, over C's", java.later / c.later, 1.05, "x", most=True)


def write_large(path: Path) -> None:
    size = 3 << 30
    header = json.dumps({"large": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}})
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header.encode())
        file.seek(size - 1, 1)
        file.write(b"*")


def jar(folder: Path, rounds: int) -> None:
    """A Java program that has only the jar, beside the same program in C, warm"""
    if not JAR.exists():
        verdicts.append("| Java, which takes JDK 22 or later | | | not run |")
        return
    from huggingface_hub import hf_hub_download

    gpt2 = Path(hf_hub_download("openai-community/gpt2", "model.safetensors"))
    rows = ensure(folder, WIDE_ROWS)
    with tempfile.TemporaryDirectory() as empty:
        shutil.copy(JAR, empty)
        subprocess.run([JDK / "javac", "-cp", JAR, "-d", empty, HERE / "Jvm.java"], check=True)
        large = Path(empty, "large.safetensors")
        write_large(large)

        ways = {"the last byte of 3 GiB, from C": [*FROM_C, "last"], "Java": [*FROM_JAVA, "last"]}
        c, java = compare(ways, large, rounds, empty)
        judge_over_c("the last byte of 3 GiB", java, c)

        ways = {
            "GPT-2, from C": [*FROM_C, "load"],
            "Java": [*FROM_JAVA, "load"],
            "`FileChannel`": [*FROM_JAVA, "channel"],
            f"`FileChannel` on {CORES} threads": [*FROM_JAVA, "channels"],
        }
        c, java, channel, channels = compare(ways, gpt2, rounds, empty)
        judge_over_c("GPT-2", java, c)
        judge("Java, GPT-2, over `FileChannel`", channel.later / java.later, 2, "x")
        judge(f"the same, if that has {CORES} threads", channels.later / java.later, 2, "x")

        ways = {
            "a shuffled epoch, from C": [*FROM_C, "epoch"],
            "Java, `segment(arena)`": [*FROM_JAVA, "epoch-confined"],
            "Java, `segment()`": [*FROM_JAVA, "epoch"],
        }
        c, confined, shared = compare(ways, rows, rounds, empty)
        judge_over_c("a shuffled epoch with `segment(arena)`", confined, c)
        judge_over_c("a shuffled epoch with `segment()`", shared, c)
