// SPDX-License-Identifier: MIT
/* Working out one block of a tier's turns. */
#include "dataset/tier.h"

#include <stdlib.h>

#include "base/util.h"

#define BLOCK_MIN 256
/* A step's batches, and the cursor behind them, can be on both sides of a block's end. */
#define KEPT 2
#define NO_BLOCK UINT64_MAX
#define MEMBER_BITS 16

struct block {
	uint64_t number;
	uint64_t *first, *last; /* each member's turns before it, and by its end */
	struct slot {
		uint32_t member, before; /* the turns that it has had in this block */
	} * slots;
};

struct lt_tier_blocks {
	const struct lt_tier *tier;
	uint64_t length;
	struct block kept[KEPT];

	/* While a block is run. Its times count from its start. */
	struct runner {
		uint64_t had; /* turns, and so the number of the period that is next served */
		int64_t release, deadline; /* that period's start and end */
		uint64_t remainder; /* of the division that gives its end */
		uint64_t step, step_remainder; /* what a period adds to both */
	} * runners;
	uint64_t *heap; /* of deadlines, each with its member in the low bits */
	uint64_t *taken; /* a bit for each slot, and then a word of none */
};

void lt_tier_blocks_free(struct lt_tier_blocks *b)
{
	if (!b)
		return;
	for (struct block *block = b->kept; block < b->kept + KEPT; block++) {
		free(block->first);
		free(block->last);
		free(block->slots);
	}
	free(b->runners);
	free(b->heap);
	free(b->taken);
	free(b);
}

struct lt_tier_blocks *lt_tier_blocks_new(const struct lt_tier *tier)
{
	struct lt_tier_blocks *b = calloc(1, sizeof(*b));
	bool complete;

	if (!b)
		return NULL;
	b->tier = tier;
	b->length = lt_max(tier->weight / tier->members[tier->count - 1].weight + 1, BLOCK_MIN);
	b->runners = calloc(tier->count, sizeof(*b->runners));
	b->heap = calloc(tier->count + 1, sizeof(*b->heap));
	b->taken = calloc(b->length / 64 + 2, sizeof(*b->taken));
	complete = b->runners && b->heap && b->taken;
	for (struct block *block = b->kept; block < b->kept + KEPT; block++) {
		block->number = NO_BLOCK;
		block->first = calloc(tier->count, sizeof(*block->first));
		block->last = calloc(tier->count, sizeof(*block->last));
		block->slots = calloc(b->length, sizeof(*block->slots));
		complete = complete && block->first && block->last && block->slots;
	}
	if (complete)
		return b;
	lt_tier_blocks_free(b);
	return NULL;
}

/* Period @k of a member starts at this, divided by its weight. */
static unsigned __int128 period_bound(const struct lt_tier *tier, size_t member, uint64_t k)
{
	return (unsigned __int128)k * tier->weight + tier->members[member].weight / 2;
}

static void start_runner(struct lt_tier_blocks *b, size_t member, uint64_t had, uint64_t start)
{
	uint64_t weight = b->tier->members[member].weight;
	unsigned __int128 end = period_bound(b->tier, member, had + 1);

	b->runners[member] = (struct runner){
		.had = had,
		.release =
			(int64_t)((uint64_t)(period_bound(b->tier, member, had) / weight) - start),
		.deadline = (int64_t)((uint64_t)(end / weight) - start),
		.remainder = (uint64_t)(end % weight),
		.step = b->tier->weight / weight,
		.step_remainder = b->tier->weight % weight,
	};
}

static void serve(struct lt_tier_blocks *b, size_t member)
{
	struct runner *r = &b->runners[member];
	uint64_t weight = b->tier->members[member].weight;
	bool carries = (r->remainder += r->step_remainder) >= weight;

	r->had++;
	r->release = r->deadline;
	r->deadline += (int64_t)r->step + carries;
	r->remainder -= carries ? weight : 0;
}

static uint64_t key_of(const struct lt_tier_blocks *b, size_t member)
{
	return (uint64_t)b->runners[member].deadline << MEMBER_BITS | member;
}

/* The heap has an entry for every member and one more. Those that are out have UINT64_MAX. */
static void sift(struct lt_tier_blocks *b, size_t at, uint64_t key)
{
	for (size_t child; (child = 2 * at + 1) < b->tier->count; at = child) {
		child += b->heap[child + 1] < b->heap[child];
		if (key <= b->heap[child])
			break;
		b->heap[at] = b->heap[child];
	}
	b->heap[at] = key;
}

static void order_heap(struct lt_tier_blocks *b)
{
	b->heap[b->tier->count] = UINT64_MAX;
	for (size_t at = b->tier->count / 2; at--;)
		sift(b, at, b->heap[at]);
}

static size_t most_urgent(const struct lt_tier_blocks *b)
{
	return *b->heap & ((1 << MEMBER_BITS) - 1);
}

static uint64_t free_slot(const struct lt_tier_blocks *b, uint64_t from)
{
	uint64_t word = from / 64, vacant = ~b->taken[word] & UINT64_MAX << from % 64;

	while (!vacant)
		vacant = ~b->taken[++word];
	return word * 64 + (uint64_t)__builtin_ctzll(vacant);
}

/* Fills the block from the runners. With @out, it records who has each slot, up to out->last. */
static void run(struct lt_tier_blocks *b, struct block *out)
{
	uint64_t filled = 0; /* all the slots before this are */

	memset(b->taken, 0, (b->length / 64 + 2) * sizeof(*b->taken));
	for (size_t m = 0; m < b->tier->count; m++)
		b->heap[m] = key_of(b, m);
	order_heap(b);
	while (filled < b->length && *b->heap != UINT64_MAX) {
		size_t m = most_urgent(b);
		const struct runner *r = &b->runners[m];
		uint64_t slot = r->release > (int64_t)filled ? (uint64_t)r->release : filled;

		slot = slot < b->length ? free_slot(b, slot) : slot;
		if (slot >= b->length || (out && r->had == out->last[m])) {
			sift(b, 0, UINT64_MAX);
			continue;
		}
		b->taken[slot / 64] |= (uint64_t)1 << slot % 64;
		if (out)
			out->slots[slot] =
				(struct slot){ (uint32_t)m, (uint32_t)(r->had - out->first[m]) };
		filled = free_slot(b, filled);
		serve(b, m);
		sift(b, 0, key_of(b, m));
	}
}

/*
 * The counts at the end of a trial run of the block at @start. It begins with all periods served
 * that have ended by then, and of those that have begun, the ones that end first.
 */
static void try_block(uint64_t *counts, struct lt_tier_blocks *b, uint64_t start)
{
	const struct lt_tier *tier = b->tier;
	uint64_t left = start;

	for (size_t m = 0; m < tier->count; m++) {
		uint64_t weight = tier->members[m].weight;
		unsigned __int128 latest = (unsigned __int128)(start + 1) * weight - weight / 2 - 1;

		start_runner(b, m, (uint64_t)(latest / tier->weight), start);
		left -= b->runners[m].had;
		b->heap[m] = b->runners[m].release < 0 ? key_of(b, m) : UINT64_MAX;
	}
	for (order_heap(b); left; left--) {
		serve(b, most_urgent(b));
		sift(b, 0, UINT64_MAX);
	}
	run(b, NULL);
	for (size_t m = 0; m < tier->count; m++)
		counts[m] = b->runners[m].had;
}

static const struct block *block_of(struct lt_tier_blocks *b, uint64_t turn)
{
	uint64_t number = turn / b->length, start = number * b->length;
	struct block *block = &b->kept[number % KEPT], *before = &b->kept[(number - 1) % KEPT];

	if (block->number == number)
		return block;
	if (!number)
		memset(block->first, 0, b->tier->count * sizeof(*block->first));
	else if (before->number == number - 1)
		memcpy(block->first, before->last, b->tier->count * sizeof(*block->first));
	else
		try_block(block->first, b, start - b->length);
	try_block(block->last, b, start);
	for (size_t m = 0; m < b->tier->count; m++)
		start_runner(b, m, block->first[m], start);
	run(b, block);
	block->number = number;
	return block;
}

/* After as many turns as the tier's weight, each member has had its own weight, and all repeats. */

struct lt_turn lt_tier_at(struct lt_tier_blocks *b, uint64_t turn)
{
	uint64_t cycles = turn / b->tier->weight, within = turn % b->tier->weight;
	const struct block *block = block_of(b, within);
	struct slot slot = block->slots[within - block->number * b->length];
	const struct lt_member *member = &b->tier->members[slot.member];

	return (struct lt_turn){ member->source, cycles * member->weight +
							 block->first[slot.member] + slot.before };
}

void lt_tier_counts(uint64_t *counts, struct lt_tier_blocks *b, uint64_t turns)
{
	uint64_t cycles = turns / b->tier->weight, within = turns % b->tier->weight;
	const struct block *block = block_of(b, within);
	const struct lt_member *members = b->tier->members;

	for (size_t m = 0; m < b->tier->count; m++)
		counts[members[m].source] = cycles * members[m].weight + block->first[m];
	for (uint64_t slot = 0; slot < within % b->length; slot++)
		counts[members[block->slots[slot].member].source]++;
}
