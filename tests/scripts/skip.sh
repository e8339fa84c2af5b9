#!/bin/sh
# SPDX-License-Identifier: MIT
# Stands in for the tests that this configuration cannot build, so that they show as skipped.
echo "skipped: the C tests need check and zlib, and the GPU tests need cuda.h too"
exit 77
