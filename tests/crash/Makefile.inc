# SPDX-License-Identifier: MIT
check_PROGRAMS += tests/crash/test-crash tests/crash/test-crash-store tests/crash/test-race
check_PROGRAMS += tests/crash/test-crash-tokens

# It replaces calls of libc in any program that links it.
check_LTLIBRARIES += tests/crash/libcrash.la
tests_crash_libcrash_la_SOURCES = \
	tests/crash/durable.c \
	tests/crash/faults.c \
	tests/crash/faults.h \
	tests/crash/sweep.c \
	tests/crash/trees.c \
	tests/crash/versions.c \
	tests/crash/versions.h
crash_libs = tests/crash/libcrash.la $(LDADD)
tests_crash_test_crash_LDADD = $(crash_libs)
tests_crash_test_crash_store_LDADD = $(crash_libs)
tests_crash_test_crash_tokens_LDADD = $(crash_libs)
tests_crash_test_race_LDADD = $(crash_libs)
