# SPDX-License-Identifier: MIT
bin_PROGRAMS = tensor-inspect
tensor_inspect_SOURCES = \
	tools/args.h \
	tools/commands.c \
	tools/commands.h \
	tools/main.c \
	tools/parse.c \
	tools/util.c \
	tools/util.h \
	tools/cmd/batches.c \
	tools/cmd/cache.c \
	tools/cmd/convert.c \
	tools/cmd/diff-compare.c \
	tools/cmd/diff-report.c \
	tools/cmd/diff.c \
	tools/cmd/diff.h \
	tools/cmd/doctor-model.c \
	tools/cmd/doctor-remote.c \
	tools/cmd/doctor.c \
	tools/cmd/doctor.h \
	tools/cmd/hash.c \
	tools/cmd/load.c \
	tools/cmd/ls-components.c \
	tools/cmd/ls.c \
	tools/cmd/merge.c \
	tools/cmd/show.c \
	tools/cmd/stats.c \
	tools/cmd/store.c \
	tools/machine/machine.c \
	tools/machine/machine.h \
	tools/machine/probe.c \
	tools/merge/adapter-names.c \
	tools/merge/adapter.c \
	tools/merge/adapter.h \
	tools/merge/embeddings.c \
	tools/merge/lora-config.c \
	tools/merge/lora-config.h \
	tools/merge/lora.c \
	tools/merge/module-patterns.c \
	tools/merge/module-regex.c \
	tools/merge/module-regex.h \
	tools/merge/plan.c \
	tools/merge/plan.h \
	tools/merge/product.c \
	tools/merge/product.h \
	tools/merge/reader.c \
	tools/merge/reader.h \
	tools/merge/update.c \
	tools/merge/update.h \
	tools/merge/write.c \
	tools/model/cast.c \
	tools/model/cast.h \
	tools/model/config-text.c \
	tools/model/config-text.h \
	tools/model/digest.c \
	tools/model/floats.c \
	tools/model/index.c \
	tools/model/model.c \
	tools/model/model.h \
	tools/model/saving.c \
	tools/model/saving.h \
	tools/model/scaling.c \
	tools/model/scaling.h \
	tools/model/side-files.c \
	tools/model/side-files.h \
	tools/model/side-io.c \
	tools/model/side-io.h \
	tools/model/values.c \
	tools/model/values.h \
	tools/model/xxh3.c \
	tools/model/xxh3.h \
	tools/render/grid.c \
	tools/render/grid.h \
	tools/render/heat.c \
	tools/render/histogram.c \
	tools/render/histogram.h \
	tools/render/listing.c \
	tools/render/listing.h \
	tools/render/picture.c \
	tools/render/picture.h \
	tools/render/png.c \
	tools/render/rows.c \
	tools/render/tree.c \
	tools/survey/judge.c \
	tools/survey/report.c \
	tools/survey/survey.c \
	tools/survey/survey.h \
	tools/term/output.c \
	tools/term/output.h \
	tools/term/progress.c \
	tools/term/progress.h \
	tools/term/table.c \
	tools/term/table.h \
	tools/term/terminal.c \
	tools/term/terminal.h
tensor_inspect_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tools
tensor_inspect_LDADD = liblazytensor.la $(DEPS_LIBS)
if X86_64
noinst_LIBRARIES = tools/libavx2.a tools/libavx512.a
tools_libavx2_a_SOURCES = tools/model/xxh3.c
tools_libavx2_a_CPPFLAGS = $(tensor_inspect_CPPFLAGS) -DXXH3_UPDATE=xxh3_update_avx2 -mavx2
tools_libavx512_a_SOURCES = tools/model/xxh3.c
tools_libavx512_a_CPPFLAGS = $(tensor_inspect_CPPFLAGS) -DXXH3_UPDATE=xxh3_update_avx512 -mavx512f
tensor_inspect_LDADD += tools/libavx2.a tools/libavx512.a
endif

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = tools/completion/tensor-inspect
