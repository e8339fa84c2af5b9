# SPDX-License-Identifier: MIT
EXTRA_DIST += tests/manual/.clang-tidy tests/manual/extract.sh
EXTRA_DIST += tests/manual/check-c++.sh tests/manual/given.hh
TESTS += tests/manual/check-c++.sh

if CHECK
examples_folder = tests/manual/examples
examples_stamp = $(examples_folder)/stamp
BUILT_SOURCES = $(examples_stamp)
$(examples_stamp): tests/manual/extract.sh README.md docs/guide-checkpoints.md docs/guide-training.md \
		$(dist_man_MANS)
	$(AM_V_GEN)$(srcdir)/tests/manual/extract.sh $(srcdir) $(examples_folder) && touch $@

clean-local:
	rm -rf $(examples_folder)

# Examples hide the tests' variables, and leave out fields that are zero.
manual_cflags = $(AM_CFLAGS) -I$(examples_folder) -Wno-shadow -Wno-missing-field-initializers
manual_sources = tests/manual/manual.c tests/manual/manual.h
check_PROGRAMS += tests/manual/test-host
tests_manual_test_host_SOURCES = $(manual_sources) tests/manual/batches.c tests/manual/compute.c \
	tests/manual/files.c
tests_manual_test_host_CFLAGS = $(manual_cflags)
if CUDA
check_PROGRAMS += tests/manual/test-gpu
tests_manual_test_gpu_SOURCES = $(manual_sources) tests/manual/gpu.c
tests_manual_test_gpu_CFLAGS = $(manual_cflags)
endif
endif
