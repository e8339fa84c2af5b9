# SPDX-License-Identifier: MIT
"""The tensor-inspect that pip puts on PATH. The program itself lies here, beside its library."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(__file__.removesuffix("_tool.py") + "tensor-inspect", sys.argv)
