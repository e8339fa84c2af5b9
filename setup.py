# SPDX-License-Identifier: MIT
"""For pip: has autotools build the library, the tool and the extension, and packs them together.

LT_BUILD names a folder that is configured already, to be used instead of a new one.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import OptionError, PlatformError

ROOT = Path(__file__).resolve().parent
NEEDS = """
lazytensor is built from source with a C compiler, make, autotools, pkg-config and the headers of
Python, ISA-L, jansson, xxHash and zstd; those of liburing and CUDA are used if found.
On Debian:

    apt install gcc libc6-dev make autoconf automake libtool pkg-config python3-dev \\
        libisal-dev libjansson-dev libxxhash-dev libzstd-dev liburing-dev
"""


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    name = Path(command[0]).name
    try:
        subprocess.run(command, cwd=cwd, check=True)
    except FileNotFoundError:
        raise PlatformError(f"{name} is not installed.\n{NEEDS}") from None
    except subprocess.CalledProcessError:
        raise PlatformError(f"{name} failed, for the reason above.\n{NEEDS}") from None


class Autotools(build_ext):  # type: ignore[misc]
    def configured(self) -> Path:
        if "LT_BUILD" in os.environ:
            return Path(os.environ["LT_BUILD"]).resolve()
        # configure refuses another folder once it has been run in the sources.
        if (ROOT / "config.status").exists():
            return ROOT
        folder = Path(self.build_temp).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        run("autoreconf", "-i")
        run(os.path.relpath(ROOT / "configure", folder), "--disable-static", cwd=folder)
        return folder

    def build_extension(self, ext: Extension) -> None:
        if self.editable_mode:
            raise OptionError("there is no editable install; docs/install.md has the equivalent")
        folder = self.configured()
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        run(
            "make", jobs, f"PYTHON={sys.executable}", "tensor-inspect", "python-package", cwd=folder
        )
        package = Path(self.get_ext_fullpath(ext.name)).resolve().parent
        for built in (
            folder / "python/lazytensor/_native.abi3.so",
            folder / ".libs/liblazytensor.so.0",
            folder / ".libs/tensor-inspect",
        ):
            run("strip", "--strip-debug", "-o", package / built.name, built)
            run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", package / built.name)


setup(
    version=re.findall(r"AC_INIT\(\[\w+\], \[(.+?)\]", (ROOT / "configure.ac").read_text())[0],
    ext_modules=[Extension("lazytensor._native", [], py_limited_api=True)],
    cmdclass={"build_ext": Autotools},
    options={
        "build": {"build_base": "build/setuptools"},
        "bdist_wheel": {"py_limited_api": "cp311"},
    },
)
