# SPDX-License-Identifier: MIT
bin_PROGRAMS = tensor-inspect
tensor_inspect_SOURCES = \
	tools/cmd-hash.c \
	tools/cmd-load.c \
	tools/cmd-ls.c \
	tools/digest.c \
	tools/listing.c \
	tools/model.c \
	tools/output.c \
	tools/tensor-inspect.c \
	tools/tool.h
tensor_inspect_LDADD = liblazytensor.la $(DEPS_LIBS) $(XXHASH_LIBS)
