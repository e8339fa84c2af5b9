// SPDX-License-Identifier: MIT
/* Registered host memory, mirrors, and tensors shared between processes. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../fake-cuda/fake.h"
#include "../../support/gpu.h"

#define SIZE (300 * KiB)
#define PLACE OPTS(lt_place_opts, .context = ctx, .device = GPU, .stream = stream)

static struct fake_cuda *fake;

static bool is_pinned(const struct lt_tensor *t)
{
	return lt_tensor_device(t).type == LT_DEVICE_PINNED;
}

static uint64_t bytes_staged_for(struct lt_tensor *source, uint64_t seed)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	struct lt_tensor *there;
	struct lt_load *load;

	OK(lt_load_start(&load, &(struct lt_load_item){ .source = source }, 1,
			 OPTS(lt_load_opts, .context = ctx, .device = GPU), &err));
	ck_assert_int_eq(lt_load_next(load, LT_FOREVER, NULL, &there, &err), 1);
	OK(lt_load_progress(&progress, load, &err));
	lt_load_free(load);
	check_gpu_noise(keep(there), seed);
	return progress.bytes_read;
}

START_TEST(a_registered_buffer_is_copied_from_where_it_lies)
{
	struct lt_tensor *host, *pinned, *again;

	gpu_setup();
	host = noise_tensor(SIZE, 1);
	ck_assert_uint_eq(bytes_staged_for(host, 1), SIZE);
	ck_assert_int_eq(lt_tensors_register(&pinned, &host, 1, GPU, &err), 0);
	ck_assert(is_pinned(keep(pinned)) && data_of(pinned) == data_of(host));
	ck_assert(lt_tensor_is_writable(pinned));
	ck_assert_uint_eq(bytes_staged_for(pinned, 1), 0);

	if (fake)
		fake->may_overlap = true;
	ck_assert_int_eq(lt_tensors_register(&again, &host, 1, GPU, &err), 1);
	ck_assert(keep(again) == host && strstr(err.message, "cannot be registered"));
	ck_assert_int_eq(lt_tensors_register(&again, &pinned, 1, GPU, &err), 0);
	ck_assert_ptr_eq(keep(again), pinned);
	gpu_teardown();
}
END_TEST

/* Whether a real driver takes a file's pages depends on the host. The bytes are right either way.
 */
START_TEST(mapped_neighbours_are_registered_together_or_else_staged)
{
	struct lt_tensor *mapped[3], *out[3];
	int64_t refused;

	if (_i)
		setenv("FAKE_CUDA_NO_READ_ONLY", "1", 1);
	gpu_setup();
	save("m", model_blob((size_t[]){ 100, SIZE, 5000 }, 3));
	for (int i = 0; i < 3; i++)
		mapped[2 - i] =
			MAKE(lt_tensor_map,
			     keep(open_tensor("m", (char[]){ 't', (char)('0' + i), 0 }, ctx)), 0);
	refused = lt_tensors_register(out, mapped, 3, GPU, &err);
	ck_assert(fake ? refused == (_i ? 3 : 0) : refused == 0 || refused == 3);
	for (int i = 0; i < 3; i++) {
		ck_assert(is_pinned(keep(out[i])) == !refused && !lt_tensor_is_writable(out[i]));
		ck_assert_int_eq(!bytes_staged_for(out[i], 2 - i), !refused);
	}
	gpu_teardown();
}
END_TEST

START_TEST(registering_does_not_get_round_a_files_checksums)
{
	struct lt_tensor *mapped, *t;
	int fd;

	gpu_setup();
	save("m", model_blob((size_t[]){ SIZE }, 1));
	OK(lt_file_sum("m", NULL, &err));
	fd = open("m", O_WRONLY | O_CLOEXEC);
	ck_assert(pwrite(fd, "damage", 6, SIZE / 2) == 6 && !close(fd));
	mapped = MAKE(lt_tensor_map, keep(open_tensor("m", "t0", ctx)), 0);
	ck_assert_int_ge(lt_tensors_register(&t, &mapped, 1, GPU, &err), 0);
	FAILS(lt_tensor_load(&t, keep(t), OPTS(lt_load_opts, .context = ctx, .device = GPU), &err),
	      -EBADMSG, "checksum");
	gpu_teardown();
}
END_TEST

START_TEST(only_resident_host_tensors_are_registered)
{
	struct lt_tensor *in[2], *out[2] = { 0 };

	gpu_setup();
	save("m", model_blob((size_t[]){ 100 }, 1));
	in[0] = noise_tensor(SIZE, 0);
	in[1] = keep(open_tensor("m", "t0", ctx));
	FAILS((int)lt_tensors_register(out, in, 2, GPU, &err), -ENODATA, "t0");
	in[1] = copy_on(GPU, in[1]);
	FAILS((int)lt_tensors_register(out, in, 2, GPU, &err), -EINVAL, "is on a GPU");
	FAILS((int)lt_tensors_register(out, in, 1, CPU, &err), -EINVAL, "not the CPU");
	ck_assert(!out[0] && !out[1]);
	gpu_teardown();
}
END_TEST

static struct lt_tensor *side(struct lt_mirror *m, uint64_t which, enum lt_access access,
			      uint64_t current, size_t copied)
{
	size_t before = fake ? fake->bytes_to_gpu + fake->bytes_from_gpu : 0;
	struct lt_tensor *t;

	OK((which == LT_MIRROR_HOST ? lt_mirror_host : lt_mirror_gpu)(&t, m, access, &err));
	ck_assert_uint_eq(lt_mirror_current(m), current);
	ck_assert(!fake || fake->bytes_to_gpu + fake->bytes_from_gpu - before == copied);
	return t;
}

START_TEST(a_mirror_copies_only_what_is_stale)
{
	const uint64_t host = LT_MIRROR_HOST, gpu = LT_MIRROR_GPU, both = host | gpu;
	struct lt_tensor *t, *other;
	struct lt_mirror *m;

	gpu_setup();
	other = copy_on(GPU, noise_tensor(SIZE, 2));
	t = copy_on((struct lt_device[]){ CPU, PINNED, GPU }[_i], noise_tensor(SIZE, 1));
	OK(lt_mirror_new(&m, t, PLACE, &err));
	ck_assert_uint_eq(lt_mirror_current(m), _i == 2 ? gpu : host);
	ck_assert_ptr_ne(side(m, _i == 2 ? host : gpu, LT_ACCESS_READ, both, SIZE), t);
	check_noise(data_of(side(m, host, LT_ACCESS_READ, both, 0)), SIZE, 1);
	check_gpu_noise(side(m, gpu, LT_ACCESS_READ, both, 0), 1);

	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	CU(cuMemcpyDtoDAsync, address_of(side(m, gpu, LT_ACCESS_MODIFY, gpu, 0)), address_of(other),
	   SIZE, stream);
	check_noise(data_of(side(m, host, LT_ACCESS_MODIFY, host, SIZE)), SIZE, 2);

	/* The host may not write while its copy is still on the way. */
	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	t = side(m, gpu, LT_ACCESS_MODIFY, gpu, SIZE);
	memset(data_of(side(m, host, LT_ACCESS_OVERWRITE, host, 0)), 0, SIZE);
	check_gpu_noise(t, 2);
	side(m, gpu, LT_ACCESS_OVERWRITE, gpu, 0);
	lt_mirror_free(m);
	gpu_teardown();
}
END_TEST

START_TEST(a_mirror_refuses_what_it_cannot_keep_alike)
{
	struct lt_tensor *t, *lazy;
	struct lt_mirror *m;

	gpu_setup();
	save("m", model_blob((size_t[]){ SIZE }, 1));
	lazy = keep(open_tensor("m", "t0", ctx));
	t = MAKE(lt_tensor_map, lazy, 0);
	FAILS(lt_mirror_new(&m, lazy, PLACE, &err), -ENODATA, "t0");
	FAILS(lt_mirror_new(&m, part(t, "[::2]"), PLACE, &err), -EINVAL, "not contiguous");
	FAILS(lt_mirror_new(&m, t, NULL, &err), -EINVAL, "needs a GPU");
	OK(lt_mirror_new(&m, t, PLACE, &err));
	FAILS(lt_mirror_gpu(&t, m, LT_ACCESS_MODIFY, &err), -EINVAL, "read-only");
	FAILS(lt_mirror_gpu(&t, m, 0, &err), -EINVAL, "no access number");
	OK(lt_mirror_gpu(&t, m, LT_ACCESS_READ, &err));
	check_gpu_noise(t, 0);
	lt_mirror_free(m);
	gpu_teardown();
}
END_TEST

static void send_tensor(int socket, struct lt_tensor *t, uint64_t flags)
{
	void *ticket;
	size_t size;

	OK(lt_tensor_export(&ticket, &size, t, stream, flags, &err));
	ck_assert(write(socket, ticket, size) == (ssize_t)size);
	free(ticket);
}

static struct lt_tensor *receive_tensor(int socket)
{
	char ticket[1000];
	ssize_t size = read(socket, ticket + 1, sizeof(ticket) - 1);

	ck_assert_int_gt(size, 0);
	return MAKE(lt_tensor_import, ticket + 1, (size_t)size);
}

static void import_three(int socket)
{
	struct lt_tensor *whole, *window;

	gpu_setup();
	whole = receive_tensor(socket);
	window = receive_tensor(socket);
	ck_assert_str_eq(lt_tensor_name(whole).data, "t0");
	ck_assert(!lt_tensor_is_writable(whole) && lt_tensor_is_writable(window));
	check_gpu_noise(whole, 0);
	ck_assert(lt_tensor_shape(window)[0] == 5 && lt_tensor_strides(window)[0] == 2);
	CU(cuMemsetD8Async, address_of(window), 9, 1, stream);
	CU(cuStreamSynchronize, stream);
	ck_assert_uint_eq(lt_tensor_nbytes(receive_tensor(socket)), 0);
	gpu_teardown();
	_exit(0);
}

START_TEST(another_process_reads_and_writes_a_loaded_tensor)
{
	struct lt_allocator_stats stats = { .size = sizeof(stats) };
	char *want = noise(SIZE, 0), *got = malloc(SIZE);
	struct lt_tensor *t;
	int ends[2], status;

	ck_assert(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	if (!fork()) {
		close(ends[0]);
		import_three(ends[1]);
	}
	gpu_setup();
	save("m", model_blob((size_t[]){ SIZE }, 1));
	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	t = MAKE(lt_tensor_load, keep(open_tensor("m", "t0", ctx)),
		 OPTS(lt_load_opts, .device = GPU, .stream = stream,
		      .flags = LT_LOAD_STREAM_ORDERED));
	send_tensor(ends[0], t, 0);
	send_tensor(ends[0], part(t, "[1001:1011:2]"), LT_EXPORT_WRITABLE);
	send_tensor(ends[0], part(t, "[:0]"), 0);
	ck_assert(wait(&status) > 0 && !status);
	fetch(got, t);
	want[1001] = 9;
	check_bytes(got, want, SIZE);

	/* Whoever still has a description must not find another tensor behind it. */
	drop_kept();
	OK(lt_allocator_query(&stats, ctx, GPU, &err));
	ck_assert(!stats.used_bytes && !stats.cached_bytes);
	gpu_teardown();
	free(want);
	free(got);
}
END_TEST

START_TEST(a_description_that_is_damaged_or_dead_is_refused)
{
	struct lt_tensor *t;
	char *ticket;
	size_t size;
	int status;

	if (!fork()) {
		gpu_setup();
		t = noise_tensor(SIZE, 0);
		FAILS(lt_tensor_export((void **)&ticket, &size, t, stream, 0, &err), -EINVAL,
		      "needs a GPU");
		OK(lt_tensor_export((void **)&ticket, &size, copy_on(GPU, t), stream, 0, &err));
		FAILS(lt_tensor_import(&t, ticket, size, &err), -EINVAL, "this process exported");
		write_file("ticket", ticket, size);
		gpu_teardown();
		_exit(0);
	}
	ck_assert(wait(&status) > 0 && !status);
	gpu_setup();
	ticket = read_file("ticket", &size);
	FAILS(lt_tensor_import(&t, ticket, size, &err), -EIO, "may have dropped it, or ended");
	for (size_t i = 0; i < size; i++) {
		FAILS(lt_tensor_import(&t, ticket, i, &err), -EBADMSG, "cannot import");
		ticket[i] ^= 1;
		FAILS(lt_tensor_import(&t, ticket, size, &err), -EBADMSG, "cannot import");
		ticket[i] ^= 1;
	}
	free(ticket);
	gpu_teardown();
}
END_TEST

void add_tests(TCase *tests)
{
	require_gpu();
	fake = driver_symbol("fake_cuda");
	tcase_add_test(tests, a_registered_buffer_is_copied_from_where_it_lies);
	tcase_add_loop_test(tests, mapped_neighbours_are_registered_together_or_else_staged, 0, 2);
	tcase_add_test(tests, registering_does_not_get_round_a_files_checksums);
	tcase_add_test(tests, only_resident_host_tensors_are_registered);
	tcase_add_loop_test(tests, a_mirror_copies_only_what_is_stale, 0, 3);
	tcase_add_test(tests, a_mirror_refuses_what_it_cannot_keep_alike);
	tcase_add_test(tests, another_process_reads_and_writes_a_loaded_tensor);
	tcase_add_test(tests, a_description_that_is_damaged_or_dead_is_refused);
}
