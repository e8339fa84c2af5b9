# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/store/append.c \
	lib/store/buffer.c \
	lib/store/checkpoint.c \
	lib/store/encoder.c \
	lib/store/encoder.h \
	lib/store/exit.c \
	lib/store/feed.c \
	lib/store/feed.h \
	lib/store/files/crcs.c \
	lib/store/files/folder.c \
	lib/store/files/pack.c \
	lib/store/files/sum.c \
	lib/store/files/verify.c \
	lib/store/files/visitor.c \
	lib/store/files/visitor.h \
	lib/store/folder.c \
	lib/store/input.c \
	lib/store/input.h \
	lib/store/metadata.c \
	lib/store/metadata.h \
	lib/store/names.c \
	lib/store/names.h \
	lib/store/output.c \
	lib/store/output.h \
	lib/store/plan.c \
	lib/store/save.c \
	lib/store/save.h \
	lib/store/sink.c \
	lib/store/sink.h \
	lib/store/targets/npz.c \
	lib/store/targets/plain.c \
	lib/store/targets/records.c \
	lib/store/torch-state.c \
	lib/store/unchecked.c \
	lib/store/unchecked.h \
	lib/store/writer.c
