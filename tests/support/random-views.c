// SPDX-License-Identifier: MIT
/* Random views through loads and scans, against a model that moves one element at a time. */
#include "support.h"

#define RANK_MAX 6
#define RECORD 20

/* An element of @bits bits; if it is a float, with that @mantissa and exponent @bias. */
static const struct type {
	enum lt_dtype dtype;
	unsigned int bits, mantissa, bias;
	const char *descr; /* numpy's, after the byte order */
} types[] = {
	{ LT_U8, 8, 0, 0, "u1" },
	{ LT_I16, 16, 0, 0, "i2" },
	{ LT_I64, 64, 0, 0, "i8" },
	{ LT_F16, 16, 10, 15, "f2" },
	{ LT_F32, 32, 23, 127, "f4" },
	{ LT_F64, 64, 52, 1023, "f8" },
	{ LT_BF16, 16, 7, 127, NULL },
	{ LT_F8_E4M3, 8, 3, 7, NULL },
	{ LT_F6_E2M3, 6, 3, 1, NULL },
	{ LT_F4, 4, 1, 1, NULL },
	{ LT_BYTES, 8 * RECORD, 0, 0, "V20" },
};

enum backing { PLAIN, SWAPPED, IN_STORED, IN_DEFLATED, MAPPED, HOST, IN_PINNED, ON_GPU };

struct model {
	uint32_t rank;
	int64_t shape[RANK_MAX], strides[RANK_MAX], first;
};

static struct {
	uint64_t state;
	struct lt_context *ctx;
	const struct type *from, *to;
	char *stored; /* the whole source, in native byte order */
	struct model view;
	char description[400];
} trial;

static int64_t random_below(int64_t n)
{
	trial.state = trial.state * 6364136223846793005 + 1442695040888963407;
	return (int64_t)((trial.state >> 32) * (uint64_t)n >> 32);
}

static const struct type *type_of(enum lt_dtype dtype)
{
	const struct type *t = types;

	while (t->dtype != dtype)
		t++;
	return t;
}

static size_t size_of(const struct type *t, int64_t count)
{
	return (size_t)count * t->bits / 8;
}

static int64_t count_of(const struct model *m)
{
	int64_t count = 1;

	for (uint32_t d = 0; d < m->rank; d++)
		count *= m->shape[d];
	return count;
}

unsigned int pattern_at(size_t place)
{
	return (unsigned int[]){ 0, 1, 2, 3, 4, 6 }[((uint32_t)place * 0x9e3779b1 >> 9) % 6];
}

static void put_pattern(const struct type *t, char *data, size_t at, size_t place)
{
	unsigned int value = pattern_at(place), power = value >= 4 ? 2 : value >= 2;
	uint64_t code = value;

	if (t->mantissa && value)
		code = (uint64_t)((power + t->bias) << 1 | (value % 3 == 0)) << (t->mantissa - 1);
	if (t->bits >= 8) {
		memcpy(data + at * t->bits / 8, &code, t->bits / 8);
		return;
	}
	for (size_t bit = at * t->bits; bit < (at + 1) * t->bits; bit++, code >>= 1)
		data[bit / 8] = (char)((data[bit / 8] & ~(1 << bit % 8)) | (code & 1) << bit % 8);
}

char *pattern(enum lt_dtype dtype, size_t count, size_t *size)
{
	const struct type *t = type_of(dtype);
	char *data = calloc((*size = size_of(t, (int64_t)count)) + 1, 1);

	for (size_t i = 0; i < count; i++)
		put_pattern(t, data, i, i);
	return data;
}

/* Noise shows more, but only the pattern is the same in every dtype. */
static bool is_noise(void)
{
	return trial.from == trial.to && trial.from->bits >= 8;
}

static void expect(char *want, const struct model *dest)
{
	int64_t index[RANK_MAX] = { 0 }, from = trial.view.first, to = dest->first;

	for (int64_t left = count_of(dest); left--;) {
		if (is_noise())
			memcpy(want + size_of(trial.to, to), trial.stored + size_of(trial.to, from),
			       size_of(trial.to, 1));
		else
			put_pattern(trial.to, want, (size_t)to, (size_t)from);
		for (uint32_t d = dest->rank; d--; index[d] = 0) {
			int64_t step = ++index[d] < dest->shape[d] ? 1 : 1 - dest->shape[d];

			from += step * trial.view.strides[d];
			to += step * dest->strides[d];
			if (index[d] < dest->shape[d])
				break;
		}
	}
}

/* C order, or with @gaps, any order that the dtype allows. Returns the elements that it spans. */
static int64_t lay_out(struct model *m, bool gaps, bool packed)
{
	int64_t grain = packed ? 4 : 1, stride = gaps && !packed && !random_below(4) ? 2 : 1;
	uint32_t order[RANK_MAX] = { 0 };
	bool shuffle = gaps && random_below(2);

	for (uint32_t i = 0; i < m->rank; i++) {
		uint32_t k = shuffle && !packed ? (uint32_t)random_below(i + 1) : i;

		order[i] = order[k];
		order[k] = i;
	}
	for (uint32_t i = m->rank; i--;) {
		m->strides[order[i]] = stride;
		stride = stride * m->shape[order[i]] +
			 (gaps ? grain * random_below(2) * random_below(9) : 0);
	}
	m->first = gaps ? grain * random_below(20) : 0;
	return m->first + stride;
}

static struct lt_tensor *copy_to(struct lt_tensor *t, enum lt_device_type type)
{
	struct lt_tensor *out;

	OK(lt_tensor_load(&out, t, OPTS(lt_load_opts, .context = trial.ctx, .device = { type, 0 }),
			  &err));
	return out;
}

static void drop(void *tensor)
{
	lt_tensor_unref(tensor);
}

/* A copy of @data on a device, and a view of that which owns it. */
static struct lt_tensor *place(struct lt_tensor **bytes, char *data, size_t size,
			       const struct type *t, const struct model *m, enum lt_device_type on)
{
	struct lt_tensor *view, *raw;
	size_t skip = size_of(t, m->first);

	OK(lt_tensor_wrap(&raw, data, size, LAYOUT(LT_U8, (int64_t)size), NULL, &err));
	*bytes = copy_to(raw, on);
	lt_tensor_unref(raw);
	OK(lt_tensor_wrap(
		&view, (char *)data_of(*bytes) + skip, size - skip,
		OPTS(lt_layout, .dtype = t->dtype, .rank = m->rank, .shape = m->shape,
		     .strides = m->strides, .itemsize = t->dtype == LT_BYTES ? RECORD : 0),
		OPTS(lt_wrap_opts, .device = { on, 0 }, .release = drop, .release_arg = *bytes),
		&err));
	return view;
}

static void swap_words(char *data, size_t size, size_t word)
{
	for (char *at = data; at < data + size; at += word)
		for (char *a = at, *b = at + word - 1, byte; a < b; *b-- = byte)
			byte = *a, *a++ = *b;
}

static struct lt_tensor *store(enum backing backing, size_t size)
{
	bool numpy = trial.from->descr && (backing != PLAIN || trial.from->dtype == LT_BYTES);
	bool zipped = numpy && (backing == IN_STORED || backing == IN_DEFLATED);
	bool swapped = numpy && trial.from->dtype != LT_BYTES && backing != MAPPED &&
		       (backing == SWAPPED || random_below(2));
	struct lt_tensor *t, *other;
	char descr[8], shape[32];
	struct blob blob;

	if (backing >= HOST)
		return place(&other, trial.stored, size, trial.from, &trial.view,
			     backing == ON_GPU ? LT_DEVICE_CUDA :
			     backing == HOST   ? LT_DEVICE_CPU :
						 LT_DEVICE_PINNED);
	snprintf(descr, sizeof(descr), "%c%s", swapped ? '>' : '<', numpy ? trial.from->descr : "");
	snprintf(shape, sizeof(shape), "(%jd,)", (intmax_t)count_of(&trial.view));
	blob = numpy ? npy_blob(descr, false, shape, trial.stored, size) :
		       typed_blob(trial.from->dtype, (size_t)count_of(&trial.view), trial.stored,
				  size, 1, (int)random_below(9));
	if (swapped)
		swap_words(blob.data + blob.size - size, size, trial.from->bits / 8);
	remove("j");
	save("j", zipped ? zip_blob(&blob, 1, backing == IN_STORED ? STORED : ZSTD) : blob);
	other = open_tensor("j", zipped ? "m0" : numpy ? "data" : "t0", trial.ctx);
	if (random_below(2))
		make_cold("j");
	OK(lt_tensor_reshape(&t, other, trial.view.shape, trial.view.rank, &err));
	lt_tensor_unref(other);
	if (backing != MAPPED)
		return t;
	OK(lt_tensor_map(&other, t, 0, &err));
	lt_tensor_unref(t);
	return other;
}

#define VIEW(call, ...)                                \
	do {                                           \
		struct lt_tensor *next;                \
		OK(call(&next, t, __VA_ARGS__, &err)); \
		lt_tensor_unref(t);                    \
		t = next;                              \
	} while (0)

/* With @packed, the last dimension stays last, and a multiple of 4. */
static struct lt_tensor *random_view(struct lt_tensor *t, bool packed)
{
	struct model *m = &trial.view;
	int64_t length, step, start;
	int d;

	for (d = 0; d < (int)m->rank; d++) {
		int64_t grain = packed && d == (int)m->rank - 1 ? 4 : 1, size = m->shape[d] / grain;

		if (random_below(2))
			continue;
		step = grain == 1 && !random_below(3) ? 2 + random_below(3) : 1;
		start = random_below(size / 2 + 1);
		length = 1 + random_below((size - start - 1) / step + 1);
		VIEW(lt_tensor_slice, d, start * grain, (start + length * step) * grain, step);
		m->first += start * grain * m->strides[d];
		m->shape[d] = length * grain;
		m->strides[d] *= step;
	}
	d = (int)random_below(m->rank);
	if (!packed && !random_below(5)) {
		length = random_below(2) ?
				 1 + random_below(m->shape[d] < 4 ? m->shape[d] : 4) :
				 m->shape[d] - random_below(m->shape[d] < 6 ? m->shape[d] : 6);
		step = 1 + random_below(2);
		VIEW(lt_tensor_windows, d, length, step);
		m->shape[m->rank] = length;
		m->strides[m->rank++] = m->strides[d];
		m->shape[d] = (m->shape[d] - length) / step + 1;
		m->strides[d] *= step;
	} else if (!random_below(5)) {
		VIEW(lt_tensor_unsqueeze, 0);
		memmove(m->shape + 1, m->shape, m->rank * sizeof(*m->shape));
		memmove(m->strides + 1, m->strides, m->rank++ * sizeof(*m->strides));
		m->shape[0] = 2 + random_below(2);
		m->strides[0] = 0;
		VIEW(lt_tensor_expand, m->shape, m->rank);
	}
	for (int swaps = (int)random_below(3); swaps-- && m->rank > 1;) {
		int a = (int)random_below(m->rank - packed),
		    b = (int)random_below(m->rank - packed);
		struct model was = *m;

		VIEW(lt_tensor_transpose, a, b);
		m->shape[a] = was.shape[b], m->strides[a] = was.strides[b];
		m->shape[b] = was.shape[a], m->strides[b] = was.strides[a];
	}
	return t;
}

static void describe(const char *what, const struct model *m)
{
	size_t used = strlen(trial.description);

	used += (size_t)snprintf(trial.description + used, sizeof(trial.description) - used, ", %s",
				 what);
	for (uint32_t d = 0; d < m->rank; d++)
		used += (size_t)snprintf(trial.description + used, sizeof(trial.description) - used,
					 " %jd*%jd", (intmax_t)m->shape[d],
					 (intmax_t)m->strides[d]);
}

static void check_scan(struct lt_tensor *source, const char *want, size_t size)
{
	uint64_t flags = random_below(2) ? LT_SCAN_ORDERED : 0, total = 0;
	struct lt_scan *scan;
	struct lt_span span;
	int ret;

	OK(lt_scan_start(&scan, &source, 1,
			 OPTS(lt_scan_opts, .context = trial.ctx, .flags = flags,
			      .dtypes = &trial.to->dtype),
			 &err));
	for (; (ret = lt_scan_next(scan, LT_FOREVER, &span, &err)) > 0; total += span.nbytes)
		if (span.nbytes &&
		    (span.offset + span.nbytes > size || (flags && span.offset != total) ||
		     memcmp(span.data, want + span.offset, span.nbytes) != 0))
			ck_abort_msg("%s: the span at %ju is wrong", trial.description,
				     (uintmax_t)span.offset);
	ck_assert_msg(!ret && total == size, "%s: %s", trial.description,
		      ret ? err.message : "short");
	lt_scan_free(scan);
}

static void check_delivery(struct lt_tensor *source, bool gpu)
{
	enum lt_device_type on = gpu && random_below(4) ?
					 (random_below(4) ? LT_DEVICE_CUDA : LT_DEVICE_PINNED) :
					 LT_DEVICE_CPU;
	struct lt_load_item item = { .source = source, .dtype = trial.to->dtype };
	int64_t method = random_below(4);
	struct model dest = trial.view;
	size_t size = size_of(trial.to, lay_out(&dest, method > 1, trial.to->bits < 8));
	char *want = noise(size, 1);
	struct lt_tensor *bytes = NULL, *host, *result;
	struct lt_load *load;

	describe(!method ? "scanned" : on == LT_DEVICE_CUDA ? "to the GPU" : "to the host", &dest);
	if (method > 1)
		item.dest = place(&bytes, want, size, trial.to, &dest, on);
	expect(want, &dest);
	if (!method) {
		check_scan(source, want, size);
		free(want);
		return;
	}
	OK(lt_load_start(&load, &item, 1,
			 OPTS(lt_load_opts, .context = trial.ctx, .device = { on, 0 }), &err));
	ck_assert_msg(lt_load_next(load, LT_FOREVER, NULL, &result, &err) == 1, "%s: %s",
		      trial.description, err.message);
	lt_load_free(load);
	host = copy_to(bytes ? bytes : result, LT_DEVICE_CPU);
	ck_assert_msg(!memcmp(data_of(host), want, size), "%s: wrong bytes", trial.description);
	lt_tensor_unref(host);
	lt_tensor_unref(result);
	lt_tensor_unref(item.dest);
	free(want);
}

void check_random_view(uint64_t seed, struct lt_context *ctx, bool gpu)
{
	int64_t budget;
	struct lt_tensor *source;
	enum backing backing;
	size_t size;
	bool packed;

	trial.state = (seed + 1) * 0x2545f4914f6cdd1d;
	trial.ctx = ctx;
	trial.from = trial.to = &types[random_below(ARRAY_SIZE(types))];
	if (trial.from->dtype != LT_BYTES && random_below(3))
		trial.to = &types[random_below(ARRAY_SIZE(types) - 1)];
	packed = trial.from->bits < 8 || trial.to->bits < 8;
	backing = gpu && random_below(2) ? (random_below(4) ? ON_GPU : IN_PINNED) :
		  random_below(3)	 ? (enum backing)random_below(HOST + 1) :
					   PLAIN;

	/* One in eight is large enough for several tiles. */
	budget = random_below(8) ? (int64_t)16 << random_below(13) : 1500000;
	trial.view.rank = 1 + (uint32_t)random_below(4);
	for (uint32_t d = 0; d < trial.view.rank; d++) {
		int64_t most = (int64_t)2 << random_below(12);

		trial.view.shape[d] = d + 1 == trial.view.rank ?
					      budget :
					      1 + random_below(most < budget ? most : budget);
		budget /= trial.view.shape[d];
	}
	if (packed)
		trial.view.shape[trial.view.rank - 1] += -trial.view.shape[trial.view.rank - 1] & 3;
	size = size_of(trial.from, lay_out(&trial.view, false, packed));
	trial.stored = is_noise() ?
			       noise(size, seed) :
			       pattern(trial.from->dtype, (size_t)count_of(&trial.view), &size);

	source = random_view(store(backing, size), packed);
	snprintf(trial.description, sizeof(trial.description), "seed %ju: %s as %s, backing %u",
		 (uintmax_t)seed, lt_dtype_name(trial.from->dtype), lt_dtype_name(trial.to->dtype),
		 backing);
	describe("view", &trial.view);
	check_delivery(source, gpu);
	lt_tensor_unref(source);
	free(trial.stored);
}

int seed_count(int fallback)
{
	const char *text = getenv("LT_TEST_SEEDS");

	return text ? (int)strtol(text, NULL, 10) : fallback;
}
