# SPDX-License-Identifier: MIT
ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

AM_CPPFLAGS = -include config.h -I$(srcdir)/include $(DEPS_CFLAGS) $(XXHASH_CFLAGS) \
	$(URING_CFLAGS) $(CUDA_CFLAGS) $(CHECK_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla \
	-Wmissing-prototypes -Wstrict-prototypes -Wno-unused-parameter $(OLD_GCC_CFLAGS) $(WERROR)

EXTRA_DIST = CHANGELOG.md LICENSE README.md dev docs scripts .clang-format .clang-tidy pyproject.toml
EXTRA_DIST += MANIFEST.in setup.py java
EXTRA_DIST += examples/chat examples/cmake examples/models examples/mpi examples/torchrun

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

noinst_PROGRAMS = examples/load-model examples/train-classifier
examples_load_model_LDADD = liblazytensor.la
examples_train_classifier_LDADD = liblazytensor.la
noinst_PROGRAMS += examples/feed-mixture
examples_feed_mixture_LDADD = liblazytensor.la
noinst_PROGRAMS += examples/gpt2/gpt2
examples_gpt2_gpt2_SOURCES = examples/gpt2/main.c examples/gpt2/model.c examples/gpt2/model.h
examples_gpt2_gpt2_LDADD = liblazytensor.la -lm
EXTRA_DIST += examples/gpt2/compare.py examples/gpt2/run
if CUDA
noinst_PROGRAMS += examples/feed-cuda
examples_feed_cuda_LDADD = liblazytensor.la
endif

include lib/Makefile.inc
include tools/Makefile.inc
include tests/Makefile.inc
include bench/Makefile.inc
include man/Makefile.inc
include python/Makefile.inc
