# SPDX-License-Identifier: MIT
THREAD_TESTS += tests/faults/test-stress
check_PROGRAMS += \
	tests/faults/test-sweeps \
	tests/faults/test-direct \
	tests/faults/test-uring \
	tests/faults/test-writes \
	tests/faults/test-streamer \
	tests/faults/test-stress \
	tests/faults/test-fork \
	tests/faults/test-user

# It replaces calls of libc in any program that links it.
check_LTLIBRARIES += tests/faults/libscenarios.la
tests_faults_libscenarios_la_SOURCES = \
	tests/faults/changes.c \
	tests/faults/checkpoints.c \
	tests/faults/inject.c \
	tests/faults/inject.h \
	tests/faults/inputs.c \
	tests/faults/inputs.h \
	tests/faults/onnx.c \
	tests/faults/read-operations.c \
	tests/faults/reads.c \
	tests/faults/resources.c \
	tests/faults/scenario.c \
	tests/faults/scenario.h \
	tests/faults/stress.c \
	tests/faults/stress.h \
	tests/faults/sweep.c \
	tests/faults/write-operations.c
scenario_libs = tests/faults/libscenarios.la $(LDADD)
tests_faults_test_sweeps_LDADD = $(scenario_libs)
tests_faults_test_direct_LDADD = $(scenario_libs)
tests_faults_test_uring_LDADD = $(scenario_libs)
tests_faults_test_writes_LDADD = $(scenario_libs)
tests_faults_test_streamer_LDADD = $(scenario_libs)
tests_faults_test_stress_LDADD = $(scenario_libs)
tests_faults_test_fork_LDADD = $(scenario_libs)
tests_faults_test_user_LDADD = $(scenario_libs)
tests_faults_test_uring_SOURCES = tests/faults/test-uring.c tests/faults/ring.c

check_PROGRAMS += tests/faults/test-mount-reads tests/faults/test-mount-writes
mount_sources = tests/faults/mount.c tests/faults/mount.h
tests_faults_test_mount_reads_SOURCES = tests/faults/test-mount-reads.c $(mount_sources)
tests_faults_test_mount_writes_SOURCES = tests/faults/test-mount-writes.c $(mount_sources) \
	tests/crash/versions.c
# Flags of its own give it an object of its own for that file, which a library has too.
tests_faults_test_mount_writes_CPPFLAGS = $(AM_CPPFLAGS)

if CUDA
check_PROGRAMS += tests/faults/test-gpu
tests_faults_test_gpu_LDADD = $(scenario_libs) tests/fake-cuda/libcuda.la
endif
