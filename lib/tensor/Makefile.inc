# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/tensor/alias.c \
	lib/tensor/dlpack-abi.h \
	lib/tensor/dlpack-codes.h \
	lib/tensor/dlpack-export.c \
	lib/tensor/dlpack-import.c \
	lib/tensor/dtype.c \
	lib/tensor/dtype.h \
	lib/tensor/ipc.c \
	lib/tensor/map.c \
	lib/tensor/map.h \
	lib/tensor/mirror.c \
	lib/tensor/origin.c \
	lib/tensor/origin.h \
	lib/tensor/quirks.c \
	lib/tensor/quirks.h \
	lib/tensor/register.c \
	lib/tensor/reshape.c \
	lib/tensor/select.c \
	lib/tensor/slice.c \
	lib/tensor/storage.c \
	lib/tensor/storage.h \
	lib/tensor/tensor.c \
	lib/tensor/tensor.h \
	lib/tensor/view.c \
	lib/tensor/view.h \
	lib/tensor/workspace.c
