// SPDX-License-Identifier: MIT
/*
 * Whether tensors overlap. That is whether a sum of bounded multiples of strides can hit a target.
 */
#include "base/error.h"
#include "io/mapping.h"
#include "io/sums/summed.h"
#include "tensor/view.h"

/* The problem is NP-hard. Views of ordinary tensors take a few steps; this many take 10 ms. */
#define STEPS_MAX 1000000
/* Each of two tensors has under 64 dimensions that are longer than 1, and a term for its bytes. */
#define TERMS_MAX 130

/* The sums of step * n, with n from 0 to most, over terms that are in descending order of step. */
struct sums {
	unsigned int count;
	long steps_left;
	uint64_t slack; /* the most of a term whose step is 1, which would make every divisor 1 */
	struct term {
		uint64_t step, most;
		uint64_t reach, divisor; /* of the sums of this term and those after it */
	} terms[TERMS_MAX + 1];
};

static uint64_t gcd(uint64_t a, uint64_t b)
{
	return b ? gcd(b, a % b) : a;
}

static void add_term(struct sums *s, uint64_t step, uint64_t most)
{
	struct term *t = s->terms, *end = t + s->count;

	if (step == 1)
		s->slack += most;
	if (step <= 1 || !most)
		return;
	while (t < end && t->step > step)
		t++;
	if (t < end && t->step == step) {
		t->most += most;
		return;
	}
	memmove(t + 1, t, (size_t)(end - t) * sizeof(*t));
	*t = (struct term){ .step = step, .most = most };
	s->count++;
}

static bool search(struct sums *s, const struct term *t, uint64_t target)
{
	uint64_t n;

	if (target <= s->slack || target - s->slack > t->reach || target % t->divisor > s->slack)
		return target <= s->slack;
	n = target - s->slack > t[1].reach ? (target - s->slack - t[1].reach - 1) / t->step + 1 : 0;
	for (; n <= lt_min(t->most, target / t->step); n++)
		if (s->steps_left-- <= 0 || search(s, t + 1, target - n * t->step))
			return true;
	return false;
}

static bool can_hit(struct sums *s, uint64_t target)
{
	s->terms[s->count] = (struct term){ 0 };
	for (struct term *t = s->terms + s->count; t > s->terms; t--) {
		t[-1].reach = t->reach + t[-1].step * t[-1].most;
		t[-1].divisor = gcd(t[-1].step, t->divisor);
	}
	s->steps_left = STEPS_MAX;
	return search(s, s->terms, target);
}

/* Adds terms whose sums are the offsets of the tensor's bytes. */
static void add_bytes(struct sums *s, const struct lt_tensor *t)
{
	uint64_t run = t->contiguous ? t->nbytes : t->itemsize;

	for (uint32_t i = 0; i < t->rank && !t->contiguous; i++) {
		uint64_t size = (uint64_t)t->shape[i], stride = (uint64_t)t->strides[i];

		if (!t->itemsize && i == t->rank - 1)
			run = lt_dtype_bytes(t->dtype, size);
		else
			add_term(s,
				 t->itemsize ? stride * t->itemsize :
					       lt_dtype_bytes(t->dtype, stride),
				 size - 1);
	}
	add_term(s, 1, run - 1);
}

/* With @a at @x and @b at @y. Counting b's bytes from its end makes every term positive. */
static bool bytes_overlap(const struct lt_tensor *a, uint64_t x, const struct lt_tensor *b,
			  uint64_t y)
{
	struct sums s;

	if (x >= y + b->span || y >= x + a->span)
		return false;
	s.count = s.slack = 0;
	add_bytes(&s, a);
	add_bytes(&s, b);
	return can_hit(&s, y + b->span - 1 - x);
}

uintptr_t lt_tensor_in_memory(const struct lt_tensor *t)
{
	struct lt_source *source = t->storage->source;
	struct lt_memory *memory = source ? lt_source_memory(source) : NULL;

	return memory ? (uintptr_t)memory->data + t->offset : (uintptr_t)lt_tensor_address(t);
}

struct lt_source *lt_tensor_source(const struct lt_tensor *t)
{
	return t->storage->mapping ? t->storage->mapping->source : t->storage->source;
}

struct lt_context *lt_tensor_context(const struct lt_tensor *t)
{
	struct lt_source *source = lt_tensor_source(t);

	return source ? source->ctx : NULL;
}

struct lt_source *lt_tensor_file(const struct lt_tensor *t, uint64_t *offset)
{
	const struct lt_storage *storage = t->storage;
	const struct lt_mapping *map = storage->mapping;

	*offset = t->offset;
	if (!map)
		return storage->source ? lt_source_stored(storage->source) : NULL;
	*offset += map->base_offset + map->lead + storage->mapping_offset;
	return map->source;
}

static uint64_t map_mode(const struct lt_tensor *t)
{
	return t->storage->mapping ? t->storage->mapping->mode : 0;
}

bool lt_tensor_shares_storage(const struct lt_tensor *a, const struct lt_tensor *b)
{
	return a->storage == b->storage ||
	       (a->storage->source && a->storage->source == b->storage->source);
}

bool lt_tensor_overlaps(const struct lt_tensor *a, const struct lt_tensor *b)
{
	uint64_t x = lt_tensor_in_memory(a), y = lt_tensor_in_memory(b);
	struct lt_source *p, *q;

	if (!a->nbytes || !b->nbytes)
		return false;
	if (lt_tensor_shares_storage(a, b))
		return bytes_overlap(a, a->offset, b, b->offset);
	/* CUDA gives GPUs and the host one address space. */
	if (x && y && bytes_overlap(a, x, b, y))
		return true;
	/* A private mapping keeps its writes to itself, though it shows those made to the file. */
	if ((map_mode(a) | map_mode(b)) == LT_MAP_COPY_ON_WRITE)
		return false;
	p = lt_tensor_file(a, &x);
	q = lt_tensor_file(b, &y);
	return p && q && lt_same_file(p, q) && bytes_overlap(a, x, b, y);
}

/* Whether two indices that agree before @first, and differ in it, can give one offset. */
static bool collides_at(const struct lt_tensor *t, uint32_t first)
{
	uint64_t stride = (uint64_t)t->strides[first], centre = 0;
	struct sums s;

	s.count = s.slack = 0;
	add_term(&s, stride, (uint64_t)t->shape[first] - 2);
	/* Each later difference is shifted from [-(n - 1), n - 1] to start at 0. */
	for (uint32_t i = first + 1; i < t->rank; i++) {
		add_term(&s, (uint64_t)t->strides[i], 2 * ((uint64_t)t->shape[i] - 1));
		centre += (uint64_t)t->strides[i] * ((uint64_t)t->shape[i] - 1);
	}
	return centre >= stride && can_hit(&s, centre - stride);
}

bool lt_tensor_self_overlaps(const struct lt_tensor *t)
{
	for (uint32_t i = 0; i < t->rank && !t->contiguous; i++)
		if (t->shape[i] > 1 && collides_at(t, i))
			return true;
	return false;
}

bool lt_tensor_is_writable(const struct lt_tensor *t)
{
	return !lt_tensor_check_dest(t, NULL);
}

int lt_tensor_check_dest(const struct lt_tensor *dest, struct lt_error *err)
{
	if (!(dest->storage->flags & LT_TENSOR_WRITABLE))
		return lt_fail(err, -EINVAL, "the destination is %s",
			       dest->storage->source ? "lazy" : "read-only");
	if (lt_tensor_self_overlaps(dest))
		return lt_fail(err, -EINVAL, "the destination's elements overlap each other");
	return 0;
}

/* Writers of npy headers differ in their spaces and quotes. */
static bool same_descr(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " '\"");
		b += strspn(b, " '\"");
		if (!*a || *a != *b)
			return *a == *b;
	}
}

const char *lt_elements_mismatch(const struct lt_tensor *a, const struct lt_tensor *b)
{
	if (a->dtype != b->dtype)
		return "";
	if (a->itemsize != b->itemsize)
		return ", with elements of another size";
	return a->descr && b->descr && !same_descr(a->descr, b->descr) ?
		       ", with elements of another numpy dtype" :
		       NULL;
}

bool lt_tensor_same_view(const struct lt_tensor *a, const struct lt_tensor *b)
{
	if (lt_tensor_address(a) ? lt_tensor_address(a) != lt_tensor_address(b) :
				   a->storage != b->storage || a->offset != b->offset)
		return false;
	if (a->nbytes != b->nbytes || a->quirks != b->quirks ||
	    !lt_tensor_has_shape(a, b->shape, b->rank))
		return false;
	for (uint32_t i = 0; i < a->rank; i++)
		if (a->shape[i] > 1 && a->strides[i] != b->strides[i])
			return false;
	return true;
}

bool lt_is_whole_member(const struct lt_tensor *t)
{
	return t->nbytes == t->storage->crc.length && t->span == t->nbytes &&
	       !lt_tensor_self_overlaps(t);
}
