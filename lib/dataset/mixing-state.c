// SPDX-License-Identifier: MIT
/* A mixture's saved state, and carrying it over to other weights and sources. */
#include <assert.h>
#include <stdlib.h>

#include "base/error.h"
#include "dataset/state.h"
#include "io/codec/crc.h"

/* These follow the head, and are little-endian too. */

struct summary {
	uint64_t turns; /* since the weights took effect */
	uint32_t entries_crc;
	uint32_t crc; /* of the two before it */
};

struct entry {
	uint64_t fingerprint, samples, weight, taken;
	uint32_t number, subset_crc, cuts, probes;
};

#define SHORT_SIZE (sizeof(struct lt_state_head) + sizeof(struct summary))

static_assert(SHORT_SIZE == 80 && sizeof(struct entry) == 48, "the saved state has a fixed layout");

static struct entry entry_of(const struct lt_mixing *m, size_t i, uint64_t taken)
{
	const struct lt_mixed_source *source = &m->mixture->sources[i];

	return (struct entry){
		.fingerprint = htole64(source->fingerprint),
		.samples = htole64(lt_dataset_samples(source->set)),
		.weight = htole64(m->mixture->interleave->weights[i]),
		.taken = htole64(taken),
		.number = htole32(m->sources[i].number),
		.subset_crc = htole32(source->set->subset ? source->set->subset->crc : 0),
		.cuts = htole32(source->shards.cuts),
		.probes = htole32(source->shards.probes),
	};
}

static uint32_t entries_crc(const struct lt_mixing *m, const uint64_t *taken)
{
	uint32_t crc = 0;

	for (size_t i = 0; i < m->mixture->count; i++) {
		struct entry entry = entry_of(m, i, taken[i]);

		crc = lt_crc32(crc, &entry, sizeof(entry));
	}
	return crc;
}

size_t lt_mixing_state_size(const struct lt_mixing *m)
{
	return SHORT_SIZE + m->mixture->count * sizeof(struct entry);
}

/* Whether a new loader of the mixture would be as far in each source at the same cursor. */
static bool is_as_new(const struct lt_mixing *m)
{
	for (size_t i = 0; i < m->mixture->count; i++)
		if (m->sources[i].base || m->sources[i].number != i)
			return false;
	return !m->origin;
}

size_t lt_mixing_state_write(void *state, size_t size, const struct lt_mixing *m,
			     const struct lt_sampler *first, struct lt_point at,
			     const uint64_t *taken)
{
	struct lt_state_head head = lt_state_head_of(first, at);
	struct summary summary = { .turns = htole64(lt_mixing_turn(m, at) - m->origin),
				   .entries_crc = htole32(entries_crc(m, taken)) };
	char *to = state;

	head.version = htole16(LT_STATE_MIXED);
	head.is_short = size < lt_mixing_state_size(m);
	head.seed = htole64(m->seed);
	head.samples = htole64(m->mixture->samples);
	head.sources = htole32((uint32_t)m->mixture->count);
	if (head.is_short && (size < SHORT_SIZE || !is_as_new(m)))
		return 0;
	summary.crc = htole32(lt_crc32(0, &summary, offsetof(struct summary, crc)));
	to += lt_state_write(to, head);
	to = mempcpy(to, &summary, sizeof(summary));
	for (size_t i = 0; !head.is_short && i < m->mixture->count; i++) {
		struct entry entry = entry_of(m, i, taken[i]);

		to = mempcpy(to, &entry, sizeof(entry));
	}
	return (size_t)(to - (char *)state);
}

/* A state while it is restored. */
struct saved {
	struct summary summary;
	struct entry *entries; /* one that a source has been found for has 0 samples */
	size_t count;
	bool changed; /* the weights, the sources or their order have */
};

static int parse(struct saved *s, const struct lt_state_head *head, const char *state,
		 size_t nbytes, struct lt_error *err)
{
	uint64_t listed = head->is_short ? 0 : le32toh(head->sources) * sizeof(struct entry);

	if (nbytes < SHORT_SIZE + listed)
		return lt_fail(err, -EBADMSG,
			       "the loader's state is truncated: it has %zu of %" PRIu64 " bytes",
			       nbytes, SHORT_SIZE + listed);
	memcpy(&s->summary, state + sizeof(*head), sizeof(s->summary));
	s->count = le32toh(head->sources);
	if (!s->count || s->count > LT_WEIGHTS_MAX ||
	    le32toh(s->summary.crc) != lt_crc32(0, &s->summary, offsetof(struct summary, crc)) ||
	    (listed && le32toh(s->summary.entries_crc) != lt_crc32(0, state + SHORT_SIZE, listed)))
		return lt_fail(err, -EBADMSG, "the loader's state is damaged");
	if (!listed)
		return 0;
	s->entries = malloc(listed);
	if (!s->entries)
		return lt_fail_nomem(err);
	memcpy(s->entries, state + SHORT_SIZE, listed);
	return 0;
}

static bool same_data(const struct entry *a, const struct entry *b)
{
	return a->fingerprint == b->fingerprint && a->samples == b->samples &&
	       a->subset_crc == b->subset_crc && (a->cuts != b->cuts || a->probes == b->probes);
}

/* Gives each source its number, and as its base what it has given so far. */
static size_t find_sources(struct lt_mixing *m, struct saved *s)
{
	size_t first_added = SIZE_MAX, open = 0;
	uint32_t next_number = 0;

	for (size_t k = 0; k < s->count; k++)
		next_number = (uint32_t)lt_max(next_number, le32toh(s->entries[k].number) + 1);
	for (size_t i = 0, k; i < m->mixture->count; i++) {
		struct entry ours = entry_of(m, i, 0);

		while (open < s->count && !s->entries[open].samples)
			open++;
		for (k = open; k < s->count && !same_data(&s->entries[k], &ours);)
			k++;
		s->changed |= k == s->count || k != i || s->entries[k].weight != ours.weight;
		if (k == s->count) {
			first_added = lt_min(first_added, i);
			m->sources[i].number = next_number++;
			continue;
		}
		m->sources[i].base = le64toh(s->entries[k].taken);
		m->sources[i].number = le32toh(s->entries[k].number);
		s->entries[k].samples = 0;
	}
	return first_added;
}

static int fail_missing(const struct lt_mixing *m, const struct entry *entry, size_t k,
			size_t added, struct lt_error *err)
{
	lt_fail(err, -EINVAL,
		"the state's source %zu, of %" PRIu64
		" samples, is not in this mixture; to retire a source, first resume with its weight at 0",
		k, (uint64_t)le64toh(entry->samples));
	if (added == SIZE_MAX)
		return -EINVAL;
	lt_fail(err, -EINVAL, "it is other data than the state was saved with, and %s",
		err ? err->message : "");
	return lt_fail_in_source(err, -EINVAL, m->mixture, added);
}

static int carry_over(struct lt_mixing *m, struct saved *s, struct lt_point at, uint64_t *counts,
		      struct lt_error *err)
{
	size_t added = find_sources(m, s);
	uint64_t turns;

	for (size_t k = 0; k < s->count; k++)
		if (s->entries[k].samples && s->entries[k].weight)
			return fail_missing(m, &s->entries[k], k, added, err);
	turns = s->changed ? 0 : le64toh(s->summary.turns);
	m->origin = lt_mixing_turn(m, at) - turns;
	lt_turns_counts(counts, m->turns, turns);
	for (size_t i = 0; i < m->mixture->count; i++)
		m->sources[i].base -= counts[i];
	return 0;
}

static int check_short(const struct lt_mixing *m, const struct saved *s, struct lt_point at,
		       uint64_t *taken, struct lt_error *err)
{
	lt_mixing_taken(taken, m, at);
	if (!s->changed && le32toh(s->summary.entries_crc) == entries_crc(m, taken))
		return 0;
	return lt_fail(
		err, -EINVAL,
		"the state was saved with other sources, weights or samples in an epoch, and does not list them; one from lt_loader_state() would");
}

/* A run on one dataset goes on as the first source of a mixture. */
static int read_plain(struct lt_mixing *m, struct lt_point *at, const struct lt_sampler *first,
		      const struct lt_state_head *head, struct lt_error *err)
{
	int ret = lt_state_check(head, first, err);

	if (ret)
		return lt_fail_in_source(err, ret, m->mixture, 0);
	m->sources->base = at->epoch * first->order.samples + at->position;
	at->position = lt_min(at->position, m->mixture->samples);
	m->origin = lt_mixing_turn(m, *at);
	return 0;
}

int lt_mixing_state_read(struct lt_mixing *m, struct lt_point *at, const struct lt_sampler *first,
			 const struct lt_state_head *head, const void *state, size_t nbytes,
			 struct lt_error *err)
{
	struct saved s = { .changed = le64toh(head->samples) != m->mixture->samples };
	uint64_t *counts;
	int ret;

	if (le16toh(head->version) == LT_STATE_PLAIN)
		return read_plain(m, at, first, head, err);
	counts = calloc(m->mixture->count, sizeof(*counts));
	ret = counts ? parse(&s, head, state, nbytes, err) : lt_fail_nomem(err);
	if (!ret)
		ret = lt_state_check_order(head, first, err);
	at->position = lt_min(at->position, m->mixture->samples);
	if (!ret)
		ret = (s.entries ? carry_over(m, &s, *at, counts, err) :
				   check_short(m, &s, *at, counts, err));
	free(s.entries);
	free(counts);
	return ret;
}
