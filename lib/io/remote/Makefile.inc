# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/io/remote/access.c \
	lib/io/remote/access.h \
	lib/io/remote/attempt.c \
	lib/io/remote/attempt.h \
	lib/io/remote/curl.c \
	lib/io/remote/curl.h \
	lib/io/remote/file.c \
	lib/io/remote/file.h \
	lib/io/remote/headers.c \
	lib/io/remote/headers.h \
	lib/io/remote/http.c \
	lib/io/remote/http.h \
	lib/io/remote/hub-ask.c \
	lib/io/remote/hub-local.c \
	lib/io/remote/hub-memo.c \
	lib/io/remote/hub-text.c \
	lib/io/remote/hub-text.h \
	lib/io/remote/hub.h \
	lib/io/remote/profile.c \
	lib/io/remote/refusal.c \
	lib/io/remote/reply.c \
	lib/io/remote/retry.c \
	lib/io/remote/s3-list.c \
	lib/io/remote/s3-settings.c \
	lib/io/remote/s3.c \
	lib/io/remote/s3.h \
	lib/io/remote/scheme-hf.c \
	lib/io/remote/scheme-http.c \
	lib/io/remote/scheme-s3.c \
	lib/io/remote/transport.c \
	lib/io/remote/version.c \
	lib/io/remote/version.h \
	lib/io/remote/xml.c \
	lib/io/remote/xml.h
