# SPDX-License-Identifier: MIT
# An archive, from which each program takes only the files that it calls. A file that replaces a
# call of libc does not belong in it, since any use of that call would bring the file in.
check_LTLIBRARIES += tests/support/libsupport.la
tests_support_libsupport_la_SOURCES = \
	tests/support/dcp.c \
	tests/support/dlpack-peer.h \
	tests/support/fixtures.c \
	tests/support/fixtures.h \
	tests/support/random-views.c \
	tests/support/read-methods.c \
	tests/support/samples.c \
	tests/support/samples.h \
	tests/support/saved.c \
	tests/support/saved.h \
	tests/support/streamed.c \
	tests/support/streamed.h \
	tests/support/support.c \
	tests/support/support.h \
	tests/support/writers.c
if CUDA
tests_support_libsupport_la_SOURCES += tests/support/gpu.c tests/support/gpu.h
if NCCL
tests_support_libsupport_la_SOURCES += tests/support/ranks.c tests/support/ranks.h
endif
endif

# It replaces pwrite() in any program that links it.
check_LTLIBRARIES += tests/support/libstall.la
tests_support_libstall_la_SOURCES = tests/support/stall.c tests/support/stall.h
stall_libs = tests/support/libstall.la $(LDADD)
