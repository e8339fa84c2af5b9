# SPDX-License-Identifier: MIT
bin_PROGRAMS = tensor-inspect
tensor_inspect_SOURCES = \
	tools/cast.c \
	tools/cmd-batches.c \
	tools/cmd-cache.c \
	tools/cmd-convert.c \
	tools/cmd-diff.c \
	tools/cmd-doctor.c \
	tools/cmd-hash.c \
	tools/cmd-load.c \
	tools/cmd-ls.c \
	tools/cmd-show.c \
	tools/cmd-stats.c \
	tools/cmd-store.c \
	tools/command.h \
	tools/compare.c \
	tools/diff-report.c \
	tools/diff.h \
	tools/digest.c \
	tools/doctor.h \
	tools/floats.c \
	tools/grid.c \
	tools/heat.c \
	tools/help.c \
	tools/histogram.c \
	tools/index.c \
	tools/listing.c \
	tools/machine.c \
	tools/machine.h \
	tools/model.c \
	tools/output.c \
	tools/parse.c \
	tools/picture.c \
	tools/picture.h \
	tools/png.c \
	tools/probe.c \
	tools/progress.c \
	tools/rows.c \
	tools/state.c \
	tools/table.c \
	tools/tensor-inspect.c \
	tools/terminal.c \
	tools/tool.h \
	tools/tree.c \
	tools/trial.c \
	tools/values.c
tensor_inspect_LDADD = liblazytensor.la $(DEPS_LIBS) $(XXHASH_LIBS)

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = tools/completion/tensor-inspect
