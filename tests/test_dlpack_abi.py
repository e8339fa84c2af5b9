"""The library's copy of DLPack's structs and codes, against DLPack's own header."""

import importlib.util
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# For each of our structs: DLPack's, and its name for each of our fields.
STRUCTS = {
    "dl_dtype": ("DLDataType", {"code": "code", "bits": "bits", "lanes": "lanes"}),
    "dl_tensor": (
        "DLTensor",
        {
            "device_type": "device.device_type",
            "device_id": "device.device_id",
            **{name: name for name in ("data", "ndim", "dtype", "shape", "strides", "byte_offset")},
        },
    ),
    "our_legacy": (
        "DLManagedTensor",
        {"tensor": "dl_tensor", "manager": "manager_ctx", "deleter": "deleter"},
    ),
    "our_versioned": (
        "DLManagedTensorVersioned",
        {
            "major": "version.major",
            "minor": "version.minor",
            "manager": "manager_ctx",
            "deleter": "deleter",
            "flags": "flags",
            "tensor": "dl_tensor",
        },
    ),
}
CONSTANTS = {
    "DL_MAJOR": "DLPACK_MAJOR_VERSION",
    "DL_READ_ONLY": "DLPACK_FLAG_BITMASK_READ_ONLY",
    "DL_COPIED": "DLPACK_FLAG_BITMASK_IS_COPIED",
    "DL_PADDED": "DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED",
    "dl_devices[LT_DEVICE_CPU]": "kDLCPU",
    "dl_devices[LT_DEVICE_CUDA]": "kDLCUDA",
    "dl_devices[LT_DEVICE_PINNED]": "kDLCUDAHost",
}
DTYPES = {
    "kDLInt": "I8 I16 I32 I64",
    "kDLUInt": "U8 U16 U32 U64",
    "kDLFloat": "F16 F32 F64",
    "kDLBfloat": "BF16",
    "kDLComplex": "C64 C128",
    "kDLBool": "BOOL",
    "kDLFloat8_e4m3fn": "F8_E4M3",
    "kDLFloat8_e4m3fnuz": "F8_E4M3FNUZ",
    "kDLFloat8_e5m2": "F8_E5M2",
    "kDLFloat8_e5m2fnuz": "F8_E5M2FNUZ",
    "kDLFloat8_e8m0fnu": "F8_E8M0",
    "kDLFloat6_e2m3fn": "F6_E2M3",
    "kDLFloat6_e3m2fn": "F6_E3M2",
    "kDLFloat4_e2m1fn": "F4",
}

# Both headers define the two managed structs, so ours are renamed.
PROGRAM = """
#include <stddef.h>
#include <stdio.h>
#include "{header}"
#define DLManagedTensor our_legacy
#define DLManagedTensorVersioned our_versioned
#include "tensor/dlpack-codes.h"
#undef DLManagedTensor
#undef DLManagedTensorVersioned
#define SHOW(ours, theirs) printf("%zu %zu\\n", (size_t)(ours), (size_t)(theirs));
int main(void) {{ {body} return 0; }}
"""


def installed_header() -> Path:
    """PyTorch's or the system's, from DLPack 1.1 on."""
    places = [Path("/usr/include/dlpack/dlpack.h")]
    torch = importlib.util.find_spec("torch")
    if torch and torch.origin:
        places.append(Path(torch.origin).parent / "include/ATen/dlpack.h")
    for path in places:
        if path.exists() and CONSTANTS["DL_PADDED"] in path.read_text():
            return path
    pytest.skip("neither PyTorch nor the system has a header of DLPack 1.1 or later")


def expressions() -> dict[str, str]:
    """Each of our C expressions, and the one of DLPack's that it must equal."""
    pairs = dict(CONSTANTS)
    for ours, (theirs, fields) in STRUCTS.items():
        pairs[f"sizeof(struct {ours})"] = f"sizeof({theirs})"
        for field, named in fields.items():
            pairs[f"offsetof(struct {ours}, {field})"] = f"offsetof({theirs}, {named})"
            pairs[f"sizeof((struct {ours} *)0)->{field}"] = f"sizeof(({theirs} *)0)->{named}"
    for code, dtypes in DTYPES.items():
        pairs.update({f"dl_dtypes[LT_{dtype}].code": code for dtype in dtypes.split()})
    return pairs


def test_every_field_and_code_is_as_dlpack_has_it(tmp_path: Path) -> None:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    if not shutil.which(compiler[0]):
        pytest.skip("there is no C compiler")
    pairs = expressions()
    body = "\n".join(f"SHOW({ours}, {theirs})" for ours, theirs in pairs.items())
    source, program = tmp_path / "layout.c", tmp_path / "layout"
    source.write_text(PROGRAM.format(header=installed_header(), body=body))
    includes = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'lib'}"]
    subprocess.run([*compiler, *includes, source, "-o", program], check=True)

    lines = subprocess.check_output([program], text=True).splitlines()
    values = dict(zip(pairs, map(str.split, lines), strict=True))
    assert {name: both for name, both in values.items() if both[0] != both[1]} == {}
