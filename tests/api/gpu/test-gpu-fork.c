// SPDX-License-Identifier: MIT
/* Pinned memory across a fork: the GPU sees the parent's writes, and the child has its own copy. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/gpu.h"

#define SIZE MiB

enum { ALLOCATED, LOADED, MALLOCED, COPY_ON_WRITE, SOURCES };

static struct lt_tensor *registered(struct lt_tensor *host)
{
	struct lt_tensor *t;

	ck_assert_int_ge(lt_tensors_register(&t, &host, 1, GPU, &err), 0);
	return keep(t);
}

static struct lt_tensor *pinned_noise(int source)
{
	if (source == ALLOCATED)
		return copy_on(PINNED, noise_tensor(SIZE, 0));
	if (source == LOADED)
		return registered(copy_on(CPU, noise_tensor(SIZE, 0)));
	if (source == MALLOCED)
		return registered(noise_tensor(SIZE, 0));
	save("m", model_blob((size_t[]){ SIZE }, 1));
	return registered(
		MAKE(lt_tensor_map, keep(open_tensor("m", "t0", ctx)), LT_MAP_COPY_ON_WRITE));
}

static void expect_success(pid_t child)
{
	int status;

	ck_assert(waitpid(child, &status, 0) == child && !status);
}

START_TEST(the_gpu_reads_what_the_parent_writes_while_a_child_lives)
{
	struct lt_tensor *t = pinned_noise(_i);
	/* The pages at the edges of the caller's own memory are not the library's to keep. */
	size_t edge = _i == MALLOCED ? (size_t)getpagesize() : 0;
	char *data = data_of(t), *fresh = data_of(noise_tensor(SIZE, 1)), *got = malloc(SIZE), byte;
	int ends[2];
	pid_t child;

	ck_assert(!pipe(ends));
	child = fork();
	if (!child) {
		ck_assert_int_eq(read(ends[0], &byte, 1), 1);
		check_noise(data, SIZE, 0);
		memset(data, 7, SIZE);
		/* Its copy is ordinary memory, which its own children inherit. */
		if (!(child = fork()))
			_exit(data[SIZE / 2] != 7);
		expect_success(child);
		drop_kept();
		_exit(0);
	}
	memcpy(data, fresh, SIZE);
	fetch(got, copy_on(GPU, t));
	check_bytes(got + edge, fresh + edge, SIZE - 2 * edge);
	ck_assert_int_eq(write(ends[1], "", 1), 1);
	expect_success(child);
	check_noise(data, SIZE, 1);
	free(got);
}
END_TEST

START_TEST(memory_is_inherited_as_usual_once_it_is_unregistered)
{
	struct lt_tensor *host = noise_tensor(SIZE, 0), *t;
	pid_t child;

	OK(lt_tensors_register(&t, &host, 1, GPU, &err));
	lt_tensor_unref(t);
	if (!(child = fork())) {
		check_noise(data_of(host), SIZE, 0);
		_exit(0);
	}
	expect_success(child);
}
END_TEST

START_TEST(shared_memory_stays_shared_with_a_child)
{
	char *data = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct lt_tensor *t =
		registered(MAKE(lt_tensor_wrap, data, SIZE, LAYOUT(LT_U8, SIZE), NULL));
	pid_t child = fork();

	if (!child) {
		memcpy(data, data_of(noise_tensor(SIZE, 1)), SIZE);
		_exit(0);
	}
	expect_success(child);
	check_gpu_noise(copy_on(GPU, t), 1);
}
END_TEST

void add_tests(TCase *tests)
{
	require_gpu();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, the_gpu_reads_what_the_parent_writes_while_a_child_lives, 0,
			    SOURCES);
	tcase_add_test(tests, memory_is_inherited_as_usual_once_it_is_unregistered);
	tcase_add_test(tests, shared_memory_stays_shared_with_a_child);
}
