# SPDX-License-Identifier: MIT
EXTRA_DIST += tests/fuzz/checkpoints.py tests/fuzz/distributed.py tests/fuzz/instrumented.txt tests/fuzz/seeds.py

# Only ./dev fuzz builds it, with clang and against a static library.
EXTRA_PROGRAMS = tests/fuzz/fuzz
tests_fuzz_fuzz_SOURCES = tests/fuzz/driver.c tests/fuzz/examine.c tests/fuzz/fuzz.h \
	tests/fuzz/hub.c tests/fuzz/remote.c tests/fuzz/repair.c tests/fuzz/targets.c \
	tests/fuzz/views.c
tests_fuzz_fuzz_SOURCES += tests/fuzz/cache.c tests/fuzz/cgroup.c tests/fuzz/patterns.c \
	tools/merge/module-regex.c
tests_fuzz_fuzz_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/lib -I$(srcdir)/tools
tests_fuzz_fuzz_LDADD = liblazytensor.la $(DEPS_LIBS)
tests_fuzz_fuzz_LDFLAGS = -fsanitize=fuzzer
