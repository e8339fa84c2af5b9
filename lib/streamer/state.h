/* SPDX-License-Identifier: MIT */
/*
 * What the parts of a streamer share, and how they work together.
 *
 * The budget is divided once, by layout.c. Kept groups have an offset of their own, and so stay
 * from one pass to the next. All others take turns in a ring:
 *
 *   0          resident_end        ring_start                               capacity
 *   | resident | other kept groups | the ring                               |
 *
 * A kept group that lies at its own offset is "at home". Every other group that has room is
 * "loose". Mapped groups lie where their files have them, so for those only the sizes count.
 *
 * A few threads, the fetchers, move each group through these states:
 *
 *   ABSENT -> ARRIVING   schedule.c has chosen it, and has evicted others to make room
 *   ARRIVING -> PRESENT  the backing has read it, and it can be acquired
 *   ARRIVING -> FAILED   it could not be read, and has given its room up
 *   PRESENT -> ABSENT    it is evicted for a group that is needed sooner; never while it has leases
 *   FAILED -> ABSENT     an acquire has reported the failure, and it is acquired or hinted again
 *
 * Whatever could change the schedule calls lt_streamer_wake(): an acquire, a hint, the end of a
 * lease, or a fetcher's progress. An idle fetcher then asks schedule.c for the next group.
 *
 * There is one lock, the monitor. It is held only for bookkeeping, and never across a read or a
 * call of the driver. Reclaiming the room of evicted groups and starting a load are too slow for
 * that lock, but must happen in the order of the schedule. So a fetcher sets @placing as it is
 * given a group, and clears it once the load has started. In between, no other fetcher is given one
 * or evicts one, so it can use the list @evicted and each group's @placed without the lock.
 */
#ifndef LT_STREAMER_STATE_H
#define LT_STREAMER_STATE_H

#include <lazytensor/streamer.h>
#include <sys/queue.h>

#include "base/monitor.h"
#include "tensor/tensor.h"

/* Several, so that the disk has work between two groups, and while small ones come. */
#define LT_FETCHERS 4
/* The next group waits until this little is on its way, so as not to slow those before it. */
#define LT_PENDING_MAX (32 * MiB)

enum lt_presence { LT_GROUP_ABSENT, LT_GROUP_ARRIVING, LT_GROUP_PRESENT, LT_GROUP_FAILED };

/* One of the caller's tensors, and the box of its result that it fills. */
struct lt_input {
	struct lt_tensor *tensor;
	uint64_t skip; /* from the result's first element to the box's */
};

/* One of a group's results. */
struct lt_member {
	struct lt_input *inputs;
	size_t input_count;
	struct lt_tensor *view; /* of the bytes once they are present; leases have copies of it */
	uint64_t offset; /* in the group's part of an arena */
};

struct lt_group_state {
	struct lt_member *members;
	struct lt_input *inputs; /* of all its members */
	size_t count, input_count;
	size_t *places, place_count; /* where the order has it, from the first */
	uint64_t nbytes; /* of its tensors */
	uint64_t size; /* with padding */
	uint64_t kept_offset;
	uint64_t headroom; /* to leave on one side, for what is acquired while it is held */
	bool ordered, resident, kept, on_demand;
	struct lt_storage *fences; /* if streams use it: collects the fences of its leases */

	/* Guarded by the streamer's lock. */
	enum lt_presence state; /* set by lt_group_set_state() */
	bool placed; /* it has room, as it is arriving or present */
	bool at_home;
	bool has_gap; /* it is among the streamer's @gaps */
	uint64_t offset;
	uint64_t pending; /* bytes that have yet to arrive */
	size_t holds, waiters; /* acquires that have not been released, and that wait for it */
	size_t leases; /* that of the holds, and any earlier ones that references keep alive */
	struct lt_lease *lease; /* if it has holds */
	uint64_t hinted_at, used_at; /* by the count of acquires */
	bool hinted;
	bool reported; /* an acquire has returned its failure, which the next two describe */
	int status;
	char *message;
	size_t wanted; /* its place in the list of wanted groups, from 1; or 0 */
	TAILQ_ENTRY(lt_group_state) link, hint_link, wait_link, idle_link, gap_link;

	/* These belong to the fetcher that reads it, or to the one that is placing a group. */
	SLIST_ENTRY(lt_group_state) evicted_link;
	bool evicted, pinned;
	struct lt_load *load;
	struct lt_page_run *runs;
	size_t run_count;
};

TAILQ_HEAD(lt_group_list, lt_group_state);

struct lt_streamer {
	lt_refs refs; /* the owner's, and one for each lease */
	struct lt_streamer_opts opts;
	const struct lt_backing *backing;
	struct lt_group_state *groups, **order;
	struct lt_group_state **kept; /* by their offsets, and so the resident ones first */
	size_t count, order_count, kept_count;
	size_t *places; /* of all the groups */
	size_t *to_ring; /* from each place of the order to the next whose group is not kept */
	uint64_t alignment; /* of the groups' sizes and offsets */
	uint64_t resident_end, ring_start, capacity;
	uint64_t window; /* how much of the ring may be read ahead for the order */
	struct lt_storage *arena;
	struct lt_mapping **mappings;
	size_t mapping_count;
	struct lt_page_run **runs; /* of all the groups, by file and offset */
	size_t run_count;
	bool small_reads; /* a fault on some of those reads only its own page */
	struct lt_gpu *gpu;
	void *load_stream; /* loads follow it, and it waits for the fences of evicted groups */
	pthread_t fetchers[LT_FETCHERS];
	unsigned int fetcher_count;

	struct lt_monitor monitor; /* guards the rest */
	size_t cursor; /* the place in the order that is expected next */
	struct lt_group_state *timed_out; /* that of the last acquire, if it timed out */
	struct lt_group_list hints, awaited;
	uint64_t *absent; /* a bit for each place of the order whose group is kept and absent */
	size_t absent_count; /* of those bits */
	size_t next_resident; /* in @kept: the first that may never have been placed */
	struct lt_group_state **wanted; /* the most urgent first; it has room for all groups */
	size_t wanted_count;
	uint64_t pending;
	struct lt_streamer_stats stats;
	bool reschedule; /* there may be something new to read */
	bool closing, placing;
	struct lt_group_list loose; /* by offset */
	struct lt_group_list idle; /* the loose ones with no lease; those to evict come first */
	struct lt_group_list gaps; /* the loose ones that have free room before them */
	size_t loose_count, leased_count; /* the second is of those with leases */
	size_t displaced_leases; /* those of them that lie in the room of kept groups */
	uint64_t loose_bytes, leased_bytes, leased_ordered_bytes;
	uint64_t home_bytes; /* of the groups at home that are not resident */
	SLIST_HEAD(, lt_group_state) evicted; /* whose room has not been reclaimed yet */
};

static inline bool lt_is_mapped(const struct lt_streamer *s)
{
	return s->opts.flags & LT_STREAMER_MAP;
}

/* These two need the lock. */
void lt_streamer_wake(struct lt_streamer *s);
void lt_group_set_state(struct lt_streamer *s, struct lt_group_state *g, enum lt_presence state);

void lt_streamer_unref(struct lt_streamer *s);

/* The group's number and first tensor, for the start of a message. */
const char *lt_group_label(char *buf, size_t size, const struct lt_streamer *s,
			   const struct lt_group_state *g);
#define LT_GROUP_LABEL(s, g) lt_group_label((char[740]){ 0 }, 740, s, g)

/* Counts bytes that have arrived. It takes the lock, and fails if reading should stop. */
int lt_group_progress(struct lt_streamer *s, struct lt_group_state *g, uint64_t arrived,
		      struct lt_error *err);

#endif
