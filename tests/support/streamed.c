// SPDX-License-Identifier: MIT
/* Makes the model and the streamer of the streamer's tests, and checks the groups that arrive. */
#include "streamed.h"

#include <unistd.h>

struct lt_tensor *sources[GROUPS_MAX];
struct lt_group groups[GROUPS_MAX];
struct lt_streamer *streamer;
static size_t group_count;

void make_groups(const size_t *sizes, size_t count, struct lt_context *ctx)
{
	size_t default_sizes[GROUPS_MAX];
	struct lt_file *file;

	for (size_t i = 0; i < count; i++)
		default_sizes[i] = UNIT;
	save("m", model_blob(sizes ? sizes : default_sizes, count));
	OK(lt_file_open(&file, "m", OPTS(lt_file_opts, .context = ctx), &err));
	for (size_t i = 0; i < count; i++) {
		char name[24];

		snprintf(name, sizeof(name), "t%zu", i);
		sources[i] = MAKE(lt_file_tensor, file, name);
		groups[i] = (struct lt_group){ .tensors = &sources[i], .count = 1 };
	}
	lt_file_unref(file);
	group_count = count;
}

void start_streamer(const struct lt_streamer_opts *opts)
{
	stop_streamer();
	OK(lt_streamer_new(&streamer, groups, group_count, opts, &err));
}

void stop_streamer(void)
{
	lt_streamer_free(streamer);
	streamer = NULL;
}

uint64_t room_for(size_t count, uint64_t flags)
{
	return count * (UNIT + (flags & LT_STREAMER_MAP ? (size_t)getpagesize() : 0));
}

struct lt_tensor *acquire(size_t group)
{
	struct lt_tensor *t;

	OK(lt_streamer_acquire(streamer, group, LT_FOREVER, &t, &err));
	if (lt_tensor_device(t).type != LT_DEVICE_CUDA)
		check_noise(data_of(t), lt_tensor_nbytes(sources[group]), group);
	return t;
}

void release(size_t group)
{
	OK(lt_streamer_release(streamer, group, &err));
}

void use(size_t group)
{
	acquire(group);
	release(group);
}

struct lt_streamer_stats stats_now(void)
{
	struct lt_streamer_stats stats = { .size = sizeof(stats) };

	ck_assert(!lt_streamer_query(&stats, streamer, &err));
	return stats;
}

void await_loaded(uint64_t nbytes)
{
	for (int i = 0; i < 20000 && stats_now().bytes_loaded < nbytes; i++)
		usleep(500);
	ck_assert_uint_eq(stats_now().bytes_loaded, nbytes);
}
