# SPDX-License-Identifier: MIT
# These link the library's own objects, with a table of schemes that has one more row.
THREAD_TESTS += tests/schemes/test-slow
check_PROGRAMS += tests/schemes/test-slow
all_but_schemes = $(liblazytensor_la_OBJECTS:lib/io/liblazytensor_la-schemes.lo=)
tests_schemes_test_slow_SOURCES = \
	tests/schemes/derived.c \
	tests/schemes/schemes.c \
	tests/schemes/slow.c \
	tests/schemes/slow.h \
	tests/schemes/test-slow.c
tests_schemes_test_slow_CFLAGS = $(AM_CFLAGS) -I$(srcdir)/lib
tests_schemes_test_slow_LDADD = tests/support/libsupport.la $(all_but_schemes) \
	$(liblazytensor_la_LIBADD) $(CHECK_LIBS)
tests_schemes_test_slow_DEPENDENCIES = tests/support/libsupport.la liblazytensor.la

check_PROGRAMS += tests/schemes/test-remote
tests_schemes_test_remote_CFLAGS = $(AM_CFLAGS) -I$(srcdir)/lib
tests_schemes_test_remote_LDADD = tests/support/libsupport.la $(liblazytensor_la_OBJECTS) \
	$(liblazytensor_la_LIBADD) $(CHECK_LIBS)
tests_schemes_test_remote_DEPENDENCIES = tests/support/libsupport.la liblazytensor.la

check_PROGRAMS += tests/schemes/test-curl-abi
tests_schemes_test_curl_abi_CFLAGS = $(AM_CFLAGS) -I$(srcdir)/lib
