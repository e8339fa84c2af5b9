/* SPDX-License-Identifier: MIT */
/*
 * The streamer's state. Its room is laid out once:
 *
 *   0          resident_end                 ring_start                                 room
 *   | resident | the homes of kept groups   | the ring, which all other groups share   |
 *
 * Mapped groups lie where their files have them, so for those only the sizes count.
 */
#ifndef LT_STREAMER_STREAMER_H
#define LT_STREAMER_STREAMER_H

#include <lazytensor/streamer.h>
#include <sys/queue.h>

#include "base/monitor.h"
#include "tensor/dtype.h"
#include "tensor/tensor.h"

/* Several, so that the disk has work between two groups, and while small ones come. */
#define LT_CARRIERS 4
/* The next group waits until this little is on its way, so as not to slow those before it. */
#define LT_INBOUND_MAX (32 * MiB)

/* The worth of a group that cannot be evicted; and of one that is about to be handed out. */
#define LT_WORTH_HELD UINT64_MAX
#define LT_WORTH_AWAITED (UINT64_MAX - 1)

enum lt_presence {
	LT_GROUP_ABSENT,
	LT_GROUP_ARRIVING,
	LT_GROUP_PRESENT,
	LT_GROUP_FAILED, /* absent, and not read ahead until it has been asked for again */
};

struct lt_member {
	struct lt_tensor *source;
	struct lt_tensor *shown; /* what loans are copies of */
	uint64_t offset; /* in the group's part of an arena */
};

/* A group, as a user of the room. */
struct lt_tenant {
	struct lt_member *members;
	size_t count;
	uint64_t nbytes; /* of its tensors */
	uint64_t size; /* with padding */
	uint64_t home; /* if it is kept */
	uint64_t elbow; /* the room to leave on one side, for what is acquired while it is held */
	bool ordered, resident, kept;
	struct lt_storage *fences; /* if streams use it: the lender of its loans */

	/* Guarded by the streamer's lock. */
	enum lt_presence state;
	uint64_t offset;
	uint64_t inbound; /* bytes that have yet to arrive */
	size_t holds, waiters;
	size_t loans; /* that of the holds, and any that references keep alive */
	struct lt_loan *loan; /* if it has holds */
	uint64_t hinted_at, used_at; /* by the count of acquires */
	bool hinted, told; /* of its failure */
	int status;
	char *why;
	size_t distance, wish; /* to its next turn; its number among the wishes, from 1 */
	uint64_t worth; /* the lowest is evicted first */
	TAILQ_ENTRY(lt_tenant) link, hint_link;

	/* For the carrier that brings it, or that has the turn. */
	SLIST_ENTRY(lt_tenant) leaving_link;
	bool leaving, pinned;
	struct lt_load *load;
	struct lt_page_run *runs;
	size_t run_count;
};

/* A search for room, in which groups that are worth less than @bar count as gone. */
struct lt_search {
	uint64_t start, end, size, elbow, bar;
	uint64_t offset; /* what was found */
	uint64_t widest; /* if nothing was: the most that there is room for */
};

/* Where groups live. Only find() is called with the lock. */
struct lt_backing {
	/* What sizes and offsets are multiples of. */
	uint64_t (*grain)(const struct lt_streamer *s);
	/* Makes the members' shown tensors, and sets the size. */
	int (*measure)(struct lt_streamer *s, struct lt_tenant *t, struct lt_error *err);
	bool (*find)(const struct lt_streamer *s, struct lt_search *search);
	/* Makes the room that an evicted group had fit for others. */
	int (*clear)(struct lt_streamer *s, struct lt_tenant *t, struct lt_error *err);
	/* If there is one: what has to be done with the turn. */
	int (*start)(struct lt_streamer *s, struct lt_tenant *t, struct lt_error *err);
	/* After a start that succeeded. Leaves nothing in flight. */
	int (*finish)(struct lt_streamer *s, struct lt_tenant *t, struct lt_error *err);
};

extern const struct lt_backing lt_arena_backing, lt_mapped_backing;

struct lt_streamer {
	lt_refs refs; /* the owner's, and one for each loan */
	struct lt_streamer_opts opts;
	const struct lt_backing *backing;
	struct lt_tenant *tenants, **order, **wishes;
	size_t count, order_count;
	uint64_t resident_end, ring_start, room;
	uint64_t window; /* how much of the ring the order may take */
	struct lt_storage *arena;
	struct lt_mapping **mappings;
	size_t mapping_count;
	bool small_reads; /* a fault on some of those reads only its own page */
	struct lt_gpu *gpu;
	void *gate; /* a stream that waits for the fences of evicted groups, and loads for it */
	pthread_t carriers[LT_CARRIERS];
	unsigned int carrier_count;

	struct lt_monitor monitor; /* guards the rest */
	size_t cursor; /* the place in the order that is expected next */
	struct lt_tenant *asked; /* by the last acquire, if that has not succeeded */
	TAILQ_HEAD(, lt_tenant) hints;
	uint64_t inbound;
	struct lt_streamer_stats stats;
	bool stirred; /* there may be something new to bring */
	bool closing;
	/* One carrier at a time clears and starts. It has the turn, and these lists to itself. */
	bool turn_taken;
	TAILQ_HEAD(, lt_tenant) here; /* arriving or present, by offset */
	SLIST_HEAD(, lt_tenant) leaving; /* gone, but not yet cleared */
};

static inline bool lt_is_mapped(const struct lt_streamer *s)
{
	return s->opts.flags & LT_STREAMER_MAP;
}

/* Needs the lock. */
static inline void lt_stir(struct lt_streamer *s)
{
	s->stirred = true;
	lt_monitor_wake(&s->monitor);
}

/* The group's number and first tensor, for the start of a message. */
const char *lt_tenant_label(char *buf, size_t size, const struct lt_streamer *s,
			    const struct lt_tenant *t);
#define LT_TENANT(s, t) lt_tenant_label((char[740]){ 0 }, 740, s, t)

/* mapped.c: fails if a file that the group is mapped from has changed. */
int lt_check_mapped_files(const struct lt_tenant *t, struct lt_error *err);

/* Drops a reference. */
void lt_put_streamer(struct lt_streamer *s);

/* loan.c */

/* The tensors that one run of holds is given. Their group stays until the last view has gone. */
struct lt_loan {
	lt_refs refs; /* the holders', and one for each tensor's storage */
	struct lt_streamer *streamer;
	struct lt_tenant *tenant;
	struct lt_tensor *tensors[];
};

/* Sets t->loan. Needs the lock. */
int lt_loan_new(struct lt_streamer *s, struct lt_tenant *t, struct lt_error *err);
/* Drops the holders' share. Not with the lock. */
void lt_loan_return(struct lt_loan *loan);

/* layout.c: checks that each group fits, and chooses those to keep. */
int lt_lay_out_room(struct lt_streamer *s, struct lt_error *err);

/* choose.c. These need the lock. */

/* The group to bring next, for which room has been made; or NULL. Needs the turn too. */
struct lt_tenant *lt_choose_next(struct lt_streamer *s);
/* Takes a group out of the room. Likewise. */
void lt_evict(struct lt_streamer *s, struct lt_tenant *t);
/* Fails with the reason if what is held leaves an absent group no room. */
int lt_check_room(struct lt_streamer *s, const struct lt_tenant *t, struct lt_error *err);

/* carrier.c */

int lt_carriers_start(struct lt_streamer *s, struct lt_error *err);
void lt_carriers_stop(struct lt_streamer *s);
/* For finish(), at least every LT_CARRIER_POLL_MS. Returns 0, or -ECANCELED if it should stop. */
int lt_carrier_report(struct lt_streamer *s, struct lt_tenant *t, uint64_t arrived,
		      struct lt_error *err);
/* Short, so that the next group starts while this one still keeps the disk busy. */
#define LT_CARRIER_POLL_MS 2

#endif
