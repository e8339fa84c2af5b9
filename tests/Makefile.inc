# SPDX-License-Identifier: MIT
EXTRA_DIST += tests/.clang-tidy tests/abi tests/cli tests/ggml.py tests/install tests/kept \
	tests/oracle tests/scripts tests/test_dlpack_abi.py tests/test_sass.py
EXTRA_DIST += tests/jvm tests/remote tests/servers
TESTS = tests/scripts/check-api.sh tests/scripts/check-layers.sh $(check_PROGRAMS)
check_PROGRAMS =
check_LTLIBRARIES =
# What TSan runs: the pipeline, both engines, mappings and the workers. It is too slow for all.
THREAD_TESTS =
SLOW_THREAD_TESTS =
AM_TESTS_ENVIRONMENT = \
	export LD_LIBRARY_PATH=$(abs_builddir)/tests/fake-cuda/.libs$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH};

installcheck-local:
	srcdir=$(srcdir) $(srcdir)/tests/scripts/check-install.sh "$(pkgconfigdir)" "$(bindir)"

# What the tests link. Every other program names its own.
LDADD = tests/support/libsupport.la liblazytensor.la $(CHECK_LIBS) $(DEPS_LIBS)

if CHECK
include tests/support/Makefile.inc
include tests/api/Makefile.inc
include tests/crash/Makefile.inc
include tests/faults/Makefile.inc
include tests/schemes/Makefile.inc
if CUDA
include tests/fake-cuda/Makefile.inc
else
TESTS += tests/scripts/skip.sh
endif
else
TESTS += tests/scripts/skip.sh
endif
include tests/fuzz/Makefile.inc
include tests/manual/Makefile.inc

# For ./dev rhel8-test.
EXTRA_PROGRAMS += tests/support/old-kernel
tests_support_old_kernel_LDADD =
