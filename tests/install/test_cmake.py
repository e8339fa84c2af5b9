"""The CMake package, installed into a scratch folder and then moved."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from cli.conftest import BUILD, ROOT, Tool
from safetensors.numpy import save_file

pytestmark = [
    pytest.mark.plain_build,
    pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed"),
]
# Neither the make that runs the tests nor a path to the build may help these programs.
ENV = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "LD_LIBRARY_PATH")}


def run(*command, status=0):
    done = subprocess.run(command, env=ENV, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("make", "-C", BUILD, "install", f"DESTDIR={folder}/staged")
    (header,) = folder.glob("staged/**/include/lazytensor/lazytensor.h")
    return header.parents[2].rename(folder / "moved here")


def test_a_project_in_an_empty_folder_loads_a_model(prefix, tmp_path):
    rng, width, layers = np.random.default_rng(0), 6, 11
    sizes = {"ln_1": (width,), "attn.c_attn": (width, 3 * width), "attn.c_proj": (width, width)}
    sizes |= {"ln_2": (width,), "mlp.c_fc": (width, 4 * width), "mlp.c_proj": (4 * width, width)}
    shapes = {"wte.weight": (50, width), "wpe.weight": (9, width)}
    for module, size in sizes.items():
        shapes |= {f"h.{i}.{module}.weight": size for i in range(layers)}
        shapes |= {f"h.{i}.{module}.bias": size[-1:] for i in range(layers)}
    shapes |= {"ln_f.weight": (width,), "ln_f.bias": (width,)}
    weights = {name: rng.standard_normal(shape).astype("f2") for name, shape in shapes.items()}
    config = {"vocab_size": 50, "n_positions": 9, "n_embd": width, "n_layer": layers}
    (model := tmp_path / "model").mkdir()
    save_file({f"transformer.{k}": v for k, v in weights.items()}, model / "model.safetensors")
    (model / "config.json").write_text(json.dumps(config))

    project = shutil.copytree(ROOT / "examples" / "cmake", tmp_path / "project")
    run("cmake", "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", project / "build")
    program = project / "build" / "load-gpt2"
    assert f"{prefix}/" in run("ldd", program).stdout
    run(program, model, tmp_path / "out")
    wanted = [(v.T if k.startswith("h.") else v).ravel() for k, v in weights.items()]
    np.testing.assert_array_equal(np.fromfile(tmp_path / "out", "f4"), np.concatenate(wanted))

    (model / "config.json").write_text(json.dumps(config | {"vocab_size": 64}))
    said = run(program, model, tmp_path / "out", status=1).stderr
    assert "'wte.weight' has the shape [50, 6], and its array needs [64, 6]" in said


def test_the_versions_that_are_accepted(prefix, tmp_path):
    version = re.search(r"\d+\.\d+\.\d+", Tool().run("--version").stdout)[0]
    major, minor, _ = map(int, version.split("."))
    newer = f"{major}.{minor + 1}"
    accepted = ["", f"{major}", f"{major}.{minor}", f"{version} EXACT", f"0...{version}"]
    refused = [newer, f"{major + 1}", f"{newer} EXACT", f"0...<{version}", f"{newer}...99"]
    lines = ["cmake_minimum_required(VERSION 3.19)", "project(versions NONE)"]
    for wanted in accepted + refused:
        lines.append(f'find_package(lazytensor {wanted} QUIET PATHS "{prefix}" NO_DEFAULT_PATH)')
        lines.append(f'message("{wanted}=${{lazytensor_FOUND}}")')
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    said = run("cmake", "-S", tmp_path, "-B", tmp_path / "build").stderr
    assert said.splitlines() == [f"{v}=1" for v in accepted] + [f"{v}=0" for v in refused]
