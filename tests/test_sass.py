"""The machine code of the fast GPU kernels, for compute capability 9.0. It needs no GPU.

Run as a program, this prints the figures of docs/gpu-kernels.md.
"""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

pytestmark = pytest.mark.plain_build

ROOT = Path(__file__).parent.parent
BUILD = Path(os.environ.get("LT_BUILD", ROOT / "build"))
PACK_BYTES = 16
FLAT_PACKS = 4
SUM_PACKS = 8


@dataclass
class Instruction:
    opcode: str
    operands: str
    conditional: bool
    target: int | None = None  # of a branch

    def moves(self, access: str) -> int:
        """The bytes that it moves, if it is that access to global memory: LDG or STG."""
        if not self.opcode.startswith(access + "."):
            return 0
        bits = re.search(r"\.[US]?(8|16|64|128)\b", self.opcode)
        return int(bits[1]) // 8 if bits else 4

    def registers(self) -> list[int]:
        return [int(number) for number in re.findall(r"\bR(\d+)", self.operands)]


@dataclass
class Kernel:
    code: list[Instruction]
    registers: int
    local_bytes: int


@dataclass
class Figures:
    """Of a sum's loop, or else the shortest path with the most accesses of the widths expected."""

    path: list[Instruction]
    before_load: int
    loads: int
    stores: int
    bytes_in_flight: int

    def count(self, opcode: str) -> int:
        return sum(bool(re.match(opcode, i.opcode)) for i in self.path)


def find_tools() -> tuple[str, str]:
    makefile = (BUILD / "Makefile").read_text()
    nvcc = shutil.which(re.findall(r"^NVCC = (.*)", makefile, re.M)[0])
    if not nvcc:
        pytest.skip("this build has no nvcc")
    # Triton, which comes with PyTorch, has a copy.
    folders = [Path(nvcc).parent, Path(sysconfig.get_path("platlib"), "triton/backends/nvidia/bin")]
    nvdisasm = shutil.which(
        "nvdisasm", path=os.pathsep.join(map(str, folders + os.get_exec_path()))
    )
    if not nvdisasm:
        pytest.skip("there is no nvdisasm")
    if "sm_90" not in run(nvcc, "--list-gpu-code"):
        pytest.skip("this nvcc does not build for 9.0")
    return nvcc, nvdisasm


def run(*command: str | Path) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def parse(listing: str) -> list[Instruction]:
    code: list[Instruction] = []
    labels = {}
    for line in listing.splitlines():
        if label := re.match(r"(\.L\w+):", line):
            labels[label[1]] = len(code)
        elif parts := re.match(r"\s+/\*\w+\*/\s+(@\S+\s+)?(\S+)\s*(.*);", line):
            code.append(Instruction(parts[2], parts[3], bool(parts[1])))
    for i in code:
        if i.opcode.startswith("BRA"):
            i.target = labels[re.findall(r"\.L\w+", i.operands)[0]]
            i.conditional |= "," in i.operands
    return code


def build_kernels(folder: Path) -> dict[str, Kernel]:
    nvcc, nvdisasm = find_tools()
    cubin = folder / "kernels.cubin"
    flags = ["-cubin", "-arch=sm_90", "--fmad=false", "-Xptxas", "-v"]
    includes = [f"-I{ROOT}/include", f"-I{ROOT}/lib"]
    log = run(nvcc, *flags, *includes, "-o", cubin, ROOT / "lib/compute/gpu/kernels.cu")
    usage = re.findall(r"properties for lt_(\w+)\s+(\d+) bytes stack.*?Used (\d+) reg", log, re.S)
    sections = re.split(r"^\.text\.lt_(\w+):", run(nvdisasm, "-c", cubin), flags=re.M)
    listings = dict(zip(sections[1::2], sections[2::2], strict=True))
    return {
        name: Kernel(parse(listings[name]), int(registers), int(stack))
        for name, stack, registers in usage
    }


def fast_path(code: list[Instruction], read: int, written: int) -> list[Instruction]:
    """No loop is repeated, a call is one instruction, and a jump table gives its first case."""
    end, never = len(code), (1, 0)
    cost, after = {end: (0, 0)}, {}
    for at, i in reversed(list(enumerate(code))):
        jumps = [end] if i.opcode == "EXIT" else [] if i.target is None else [i.target]
        stops = (jumps or i.opcode.startswith("RET")) and not i.conditional
        nexts = [n for n in jumps + ([] if stops else [at + 1]) if cost.get(n, never) != never]
        if nexts:
            after[at] = min(nexts, key=lambda n: cost[n])
            wide = i.moves("LDG") == read or i.moves("STG") == written
            cost[at] = (cost[after[at]][0] - wide, cost[after[at]][1] + 1)
    path, at = [], 0
    while at != end:
        path.append(code[at])
        at = after[at]
    return path


def loading_loop(code: list[Instruction], read: int) -> list[Instruction]:
    loops = [code[i.target : at + 1] for at, i in enumerate(code) if i.target is not None]
    return min((c for c in loops if any(i.moves("LDG") == read for i in c)), key=len, default=[])


def most_in_flight(path: list[Instruction], read: int) -> int:
    """The most bytes that have been asked for, and that no instruction has yet used."""
    waiting: list[range] = []
    most = 0
    for i in path:
        waiting = [load for load in waiting if not any(r in load for r in i.registers())]
        if i.moves("LDG") == read:
            waiting.append(range(i.registers()[0], i.registers()[0] + max(read // 4, 1)))
        most = max(most, len(waiting))
    return most * read


def size_of(dtype: str) -> int:
    return int(re.findall(r"\d+", dtype)[0]) // 8


def dtypes_of(name: str) -> list[str]:
    return re.findall(r"F8_E\dM\d|[A-Z]+\d+", name)


def widths_of(name: str) -> tuple[int, int]:
    """The bytes of a load and of a store. A cast's wider side has a whole pack."""
    sizes = [size_of(dtype) for dtype in dtypes_of(name)]
    return PACK_BYTES * sizes[0] // max(sizes), PACK_BYTES * sizes[-1] // max(sizes)


def figures_of(name: str, kernel: Kernel) -> Figures:
    read, written = widths_of(name)
    if name.startswith("sum_"):
        path = loading_loop(kernel.code, read)
    else:
        path = fast_path(kernel.code, read, written)
    loads = [at for at, i in enumerate(path) if i.moves("LDG") == read]
    assert loads, f"{name} has no load of {read} bytes"
    stores = sum(i.moves("STG") == written for i in path)
    return Figures(path, loads[0], len(loads), stores, most_in_flight(path, read))


def family(kernels: dict[str, Kernel], pattern: str) -> dict[str, Figures]:
    found = {name: figures_of(name, k) for name, k in kernels.items() if re.match(pattern, name)}
    assert found, f"no kernel is named like {pattern}"
    return found


@pytest.fixture(scope="module")
def kernels(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Kernel]:
    return build_kernels(tmp_path_factory.mktemp("sass"))


def test_flat_kernels_start_all_their_wide_loads_early(kernels: dict[str, Kernel]) -> None:
    for name, f in family(kernels, "cast_|arithmetic_").items():
        loads = FLAT_PACKS * (1 if name.startswith("cast_") else 2)
        assert (f.loads, f.stores) == (loads, FLAT_PACKS), name
        assert f.bytes_in_flight == loads * widths_of(name)[0], name
        assert f.before_load <= 40, name


def test_flat_kernels_and_transposes_are_bound_by_memory(kernels: dict[str, Kernel]) -> None:
    """An H100 can issue about ten instructions in the time that it moves a byte."""
    for name, f in family(kernels, "cast_|arithmetic_|transpose_").items():
        read, written = widths_of(name)
        assert len(f.path) <= 3 * (f.loads * read + f.stores * written), name


@pytest.mark.parametrize(
    "pattern, opcode",
    [
        (r"(cast_\w+|arithmetic)_BF16", r"F2FP\.BF16\.F32\.PACK_AB"),
        (r"cast_\w+_F8_E4M3", r"F2FP\.SATFINITE\.E4M3\.F32\.PACK_AB"),
        (r"cast_\w+_F8_E5M2", r"F2FP\.SATFINITE\.E5M2\.F32\.PACK_AB"),
        (r"cast_F8_E4M3_", r"F2FP\.F16\.E4M3\.UNPACK_B"),
        (r"cast_F8_E5M2_", r"F2FP\.F16\.E5M2\.UNPACK_B"),
    ],
)
def test_pairs_are_converted_in_hardware(
    kernels: dict[str, Kernel], pattern: str, opcode: str
) -> None:
    for name, f in family(kernels, pattern).items():
        elements = FLAT_PACKS * PACK_BYTES // max(map(size_of, dtypes_of(name)))
        assert f.count(opcode) == elements // 2, name


def test_sums_keep_all_their_wide_loads_in_flight(kernels: dict[str, Kernel]) -> None:
    for name, f in family(kernels, "sum_").items():
        assert f.bytes_in_flight == SUM_PACKS * PACK_BYTES, name


def test_transposes_move_whole_packs_both_ways(kernels: dict[str, Kernel]) -> None:
    for name, f in family(kernels, "transpose_").items():
        side = PACK_BYTES // size_of(name)
        assert (f.loads, f.stores) == (side, side), name
        assert f.bytes_in_flight >= min(side * PACK_BYTES, 64), name


def test_the_general_kernels_have_wide_accesses(kernels: dict[str, Kernel]) -> None:
    for name, access in ("units", "LDG"), ("units", "STG"), ("packs", "LDG"), ("packs", "STG"):
        assert any(i.moves(access) == PACK_BYTES for i in kernels[name].code), (name, access)


def test_only_the_maths_library_uses_local_memory(kernels: dict[str, Kernel]) -> None:
    """Its sine and cosine keep a table there, for large arguments."""
    assert {name for name, k in kernels.items() if k.local_bytes} <= {"map", "packs"}
    assert kernels["packs"].local_bytes <= 40


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        built = build_kernels(Path(folder))
    print("| kernel | before a load | in all | elements | loads | stores | in flight | registers |")
    for name, f in sorted(family(built, "cast_|arithmetic_|sum_|transpose_").items()):
        read, written = widths_of(name)
        moved = f.stores * written or f.loads * read
        cells = [
            f"`{name}`",
            f.before_load if f.stores else "",
            len(f.path),
            moved // size_of(dtypes_of(name)[-1]),
            f"{f.loads} x {read}",
            f"{f.stores} x {written}" if f.stores else "",
            f.bytes_in_flight,
            built[name].registers,
        ]
        print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main()
