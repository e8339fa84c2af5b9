// SPDX-License-Identifier: MIT
/* Making a compute call on the CPU and on the GPU, and comparing the results. */
#include "gpu-pairs.h"

#include <math.h>

#define GUARD 256

struct lt_compute_opts opts;
size_t shift;
char story[100];
/* The last guarded tensor lies in the middle of this. */
static struct lt_tensor *room;

void pairs_setup(void)
{
	gpu_setup();
	opts = (struct lt_compute_opts){ .size = sizeof(opts), .context = ctx, .stream = stream };
}

struct pair pair_of(struct lt_tensor *host)
{
	return (struct pair){ { host, copy_on(GPU, host) } };
}

struct pair slice(struct pair p, const char *text)
{
	return (struct pair){ { part(p.on[0], text), part(p.on[1], text) } };
}

struct pair turned(struct pair p)
{
	return (struct pair){ { MAKE(lt_tensor_transpose, p.on[0], 0, -1),
				MAKE(lt_tensor_transpose, p.on[1], 0, -1) } };
}

struct lt_tensor *cast(const struct lt_tensor *t, enum lt_dtype dtype)
{
	return MAKE(lt_copy, t, OPTS(lt_compute_opts, .dtype = dtype));
}

struct pair sample(enum lt_dtype dtype, int64_t rows, int64_t columns, uint64_t seed, bool special)
{
	const double specials[] = { 0, -0.0, 1, -1, 0.5, -2.5, INFINITY, -INFINITY, NAN, 1e-40 };
	struct lt_tensor *t = MAKE(lt_tensor_new, LAYOUT(LT_F64, rows, columns), CPU);
	uint16_t *bits = (uint16_t *)noise(2 * lt_tensor_numel(t), seed);
	double *values = data_of(t);

	for (size_t i = 0; i < lt_tensor_numel(t); i++)
		values[i] = special && i < 100 ?
				    specials[seed & 1 ? i % 10 : i / 10] :
				    bits[i] / 4096.0 -
					    (lt_dtype_kind(dtype) == LT_KIND_UNSIGNED ? 0 : 8);
	free(bits);
	return pair_of(cast(t, dtype));
}

static size_t lead_of(const struct lt_tensor *t)
{
	return GUARD + shift * lt_tensor_itemsize(t);
}

struct lt_tensor *guarded(const struct lt_tensor *want)
{
	size_t size = lt_tensor_nbytes(want);

	room = MAKE(lt_tensor_new, LAYOUT(LT_U8, (int64_t)(lead_of(want) + size + GUARD)), GPU);
	CU(cuMemsetD8Async, address_of(room), 0xa5, lt_tensor_nbytes(room), stream);
	return MAKE(lt_tensor_wrap, (char *)data_of(room) + lead_of(want), size,
		    OPTS(lt_layout, .dtype = lt_tensor_dtype(want), .rank = lt_tensor_rank(want),
			 .shape = lt_tensor_shape(want)),
		    OPTS(lt_wrap_opts, .device = GPU));
}

void compare(const struct lt_tensor *want, double tolerance, int line)
{
	size_t size = lt_tensor_nbytes(want), lead = lead_of(want);
	unsigned char *bytes = malloc(lt_tensor_nbytes(room));
	const double *x, *y;
	struct lt_tensor *got;

	fetch(bytes, room);
	for (size_t i = 0; i < GUARD; i++)
		if (bytes[lead - 1 - i] != 0xa5 || bytes[lead + size + i] != 0xa5)
			ck_abort_msg("line %d, %s: it wrote outside its result", line, story);
	if (size && memcmp(bytes + lead, data_of(want), size) != 0) {
		ck_assert_msg(lt_dtype_kind(lt_tensor_dtype(want)) == LT_KIND_FLOAT &&
				      tolerance != SAME_BITS,
			      "line %d, %s: the bits differ", line, story);
		got = MAKE(lt_tensor_wrap, bytes + lead, size,
			   LAYOUT(lt_tensor_dtype(want), (int64_t)lt_tensor_numel(want)), NULL);
		x = data_of(cast(got, LT_F64));
		y = data_of(cast(want, LT_F64));
		for (size_t i = 0; i < lt_tensor_numel(want); i++)
			if (!(isnan(x[i]) && isnan(y[i])) &&
			    !(x[i] == y[i] && !signbit(x[i]) == !signbit(y[i])) &&
			    !(isfinite(y[i]) &&
			      fabs(x[i] - y[i]) < tolerance * fmax(fabs(y[i]), 1e-2)))
				ck_abort_msg("line %d, %s: element %zu is %.17g, not %.17g", line,
					     story, i, x[i], y[i]);
	}
	free(bytes);
}
