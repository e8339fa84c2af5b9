// SPDX-License-Identifier: MIT
/* Every way to read a lazy tensor, each checked against the same tensor in memory. */
#include "fixtures.h"

static int load_into(struct lt_tensor *lazy, const char *want, const struct lt_load_opts *opts)
{
	/* The first is congruent with the data of an npy file, as direct reads like it. */
	static const size_t shifts[] = { 128, 0, 4095 };
	static size_t calls;
	size_t size = lt_tensor_nbytes(lazy), room = (size + 136 * KiB) & ~(4 * KiB - 1);
	size_t start = 64 * KiB + shifts[calls++ % ARRAY_SIZE(shifts)];
	struct lt_layout layout = { .size = sizeof(layout),
				    .dtype = lt_tensor_dtype(lazy),
				    .rank = lt_tensor_rank(lazy),
				    .shape = lt_tensor_shape(lazy) };
	char *buf = memset(aligned_alloc(4 * KiB, room), 0x5a, room);
	struct lt_load_item item = { .source = lazy };
	struct lt_load *load;
	int ret;

	OK(lt_tensor_wrap(&item.dest, buf + start, size, &layout, NULL, &err));
	OK(lt_load_start(&load, &item, 1, opts, &err));
	ret = lt_load_wait(load, LT_FOREVER, &err);
	lt_load_free(load);
	lt_tensor_unref(item.dest);
	if (!ret)
		check_bytes(buf + start, want, size);
	memset(buf + start, 0x5a, size);
	ck_assert_msg(*buf == 0x5a && !memcmp(buf, buf + 1, room - 1), "a guard byte has changed");
	free(buf);
	return ret;
}

static int scan_against(struct lt_tensor *lazy, const char *want, uint64_t flags)
{
	struct lt_scan *scan;
	struct lt_span span;
	size_t total = 0;
	int ret;

	OK(lt_scan_start(&scan, &lazy, 1, OPTS(lt_scan_opts, .flags = flags), &err));
	for (; (ret = lt_scan_next(scan, LT_FOREVER, &span, &err)) > 0; total += span.nbytes)
		check_bytes(span.data, want + span.offset, span.nbytes);
	lt_scan_free(scan);
	ck_assert(ret || total == lt_tensor_nbytes(lazy));
	return ret;
}

static int stats_against(struct lt_tensor *lazy, struct lt_tensor *want, uint64_t flags)
{
	struct lt_stats a = { .size = sizeof(a) }, b = a;
	int ret = lt_tensor_stats(&a, lazy, OPTS(lt_stats_opts, .flags = flags), &err);

	if (ret)
		return ret;
	OK(lt_tensor_stats(&b, want, NULL, &err));
	ck_assert(a.count == b.count && a.min == b.min && a.max == b.max);
	ck_assert_double_eq_tol(a.mean, b.mean, 1e-3);
	return 0;
}

int read_as(enum read_method method, struct lt_tensor *lazy, struct lt_tensor *want, uint64_t flags)
{
	struct lt_load_opts *opts = OPTS(lt_load_opts, .flags = flags,
					 .dtype = method == CAST ? LT_F32 : LT_DTYPE_NONE);
	struct lt_tensor *got;
	int ret;

	OK(lt_contiguous(&want, want, OPTS(lt_compute_opts, .dtype = opts->dtype), &err));
	if (method == LOAD_INTO) {
		ret = load_into(lazy, data_of(want), opts);
	} else if (method == SCAN) {
		ret = scan_against(lazy, data_of(want), flags);
	} else if (method == STATS) {
		ret = stats_against(lazy, want, flags);
	} else if (!(ret = lt_tensor_load(&got, lazy, opts, &err))) {
		check_equal(got, want);
		lt_tensor_unref(got);
	}
	lt_tensor_unref(want);
	return ret;
}

struct lt_tensor *save_matrix(const char *path)
{
	size_t size = MATRIX_ROWS * MATRIX_WIDTH * sizeof(uint32_t);
	uint32_t *values = counting(0, MATRIX_ROWS * MATRIX_WIDTH);

	save(path, npy_blob("<u4", false, "(1100, 1000)", values, size));
	return MAKE(lt_tensor_wrap, values, size, LAYOUT(LT_U32, MATRIX_ROWS, MATRIX_WIDTH),
		    OPTS(lt_wrap_opts, .release = free, .release_arg = values));
}

void check_views(const char *path, struct lt_context *ctx, struct lt_tensor *want, uint64_t flags,
		 bool damaged, void (*prepare)(const char *path))
{
	static const struct {
		const char *index;
		bool transposed, crosses;
	} views[] = {
		{ "[:]", false, true },
		{ "[490:610]", false, true },
		{ "[400:700, 7:9]", false, true },
		{ "[450:650:3, 100:900]", false, true },
		{ "[480:620]", true, true },
		{ "[1040:]", false, false },
		{ "[3]", false, false },
		{ "[200:400, 999]", false, false },
		{ "[700:800, 1::2]", true, false },
		{ "[::1099]", false, false },
	};
	struct lt_tensor *lazy = keep(open_tensor(path, "data", ctx));

	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		struct lt_tensor *a = part(lazy, views[i].index), *b = part(want, views[i].index);

		if (views[i].transposed) {
			a = MAKE(lt_tensor_transpose, a, 0, 1);
			b = MAKE(lt_tensor_transpose, b, 0, 1);
		}
		for (enum read_method method = 0; method < READ_METHODS; method++) {
			int ret;

			if (prepare)
				prepare(path);
			ret = read_as(method, a, b, flags);
			ck_assert_msg(ret == (damaged && views[i].crosses ? -EBADMSG : 0),
				      "%s, method %d: %d: %s", views[i].index, method, ret,
				      err.message);
			if (ret)
				ck_assert(strstr(err.message, path) &&
					  strstr(err.message, "tensor 'data': damaged"));
		}
	}
}
