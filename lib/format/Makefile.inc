# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/format/cursor.c \
	lib/format/cursor.h \
	lib/format/format.c \
	lib/format/format.h \
	lib/format/gguf.c \
	lib/format/json.c \
	lib/format/json.h \
	lib/format/llmc.c \
	lib/format/megatron.c \
	lib/format/meta.c \
	lib/format/numpy/npy-type.c \
	lib/format/numpy/npy-write.c \
	lib/format/numpy/npy.c \
	lib/format/numpy/npy.h \
	lib/format/numpy/npz.c \
	lib/format/raw.c \
	lib/format/safetensors-write.c \
	lib/format/safetensors.c \
	lib/format/table.c \
	lib/format/table.h \
	lib/format/torch/archive.c \
	lib/format/torch/legacy.c \
	lib/format/torch/nesting.c \
	lib/format/torch/pickle-opcodes.h \
	lib/format/torch/pickle-value.c \
	lib/format/torch/pickle.c \
	lib/format/torch/pickle.h \
	lib/format/torch/tensor.c \
	lib/format/torch/torch.h \
	lib/format/torch/walk.c \
	lib/format/unrecognised.c \
	lib/format/write.h \
	lib/format/zip/archive.c \
	lib/format/zip/zip-write.c \
	lib/format/zip/zip.c \
	lib/format/zip/zip.h
