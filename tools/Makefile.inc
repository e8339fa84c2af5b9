# SPDX-License-Identifier: MIT
bin_PROGRAMS = tensor-inspect
tensor_inspect_SOURCES = \
	tools/cast.c \
	tools/cmd-batches.c \
	tools/cmd-convert.c \
	tools/cmd-diff.c \
	tools/cmd-hash.c \
	tools/cmd-load.c \
	tools/cmd-ls.c \
	tools/cmd-show.c \
	tools/cmd-stats.c \
	tools/cmd-store.c \
	tools/compare.c \
	tools/digest.c \
	tools/grid.c \
	tools/histogram.c \
	tools/index.c \
	tools/listing.c \
	tools/model.c \
	tools/output.c \
	tools/parse.c \
	tools/table.c \
	tools/tensor-inspect.c \
	tools/tool.h \
	tools/values.c
tensor_inspect_LDADD = liblazytensor.la $(DEPS_LIBS) $(XXHASH_LIBS)
