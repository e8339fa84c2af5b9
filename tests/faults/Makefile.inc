# SPDX-License-Identifier: MIT
THREAD_TESTS += tests/faults/test-crowd
check_PROGRAMS += \
	tests/faults/test-sweeps \
	tests/faults/test-direct \
	tests/faults/test-uring \
	tests/faults/test-writes \
	tests/faults/test-streamer \
	tests/faults/test-crowd \
	tests/faults/test-fork \
	tests/faults/test-user

# It replaces calls of libc in any program that links it.
check_LTLIBRARIES += tests/faults/libtrips.la
tests_faults_libtrips_la_SOURCES = \
	tests/faults/changes.c \
	tests/faults/checkpoints.c \
	tests/faults/crowd.c \
	tests/faults/crowd.h \
	tests/faults/inject.c \
	tests/faults/inject.h \
	tests/faults/reads.c \
	tests/faults/resources.c \
	tests/faults/subjects.c \
	tests/faults/subjects.h \
	tests/faults/sweep.c \
	tests/faults/trip.c \
	tests/faults/trip.h \
	tests/faults/ways.c \
	tests/faults/writes.c
trip_libs = tests/faults/libtrips.la $(LDADD)
tests_faults_test_sweeps_LDADD = $(trip_libs)
tests_faults_test_direct_LDADD = $(trip_libs)
tests_faults_test_uring_LDADD = $(trip_libs)
tests_faults_test_writes_LDADD = $(trip_libs)
tests_faults_test_streamer_LDADD = $(trip_libs)
tests_faults_test_crowd_LDADD = $(trip_libs)
tests_faults_test_fork_LDADD = $(trip_libs)
tests_faults_test_user_LDADD = $(trip_libs)
tests_faults_test_uring_SOURCES = tests/faults/test-uring.c tests/faults/ring.c
if CUDA
check_PROGRAMS += tests/faults/test-gpu
tests_faults_test_gpu_LDADD = $(trip_libs) tests/fake-cuda/libcuda.la
endif
