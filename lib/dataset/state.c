// SPDX-License-Identifier: MIT
/* Writing a loader's cursor as 64 bytes, and checking that such bytes suit another loader. */
#include "dataset/state.h"

#include <assert.h>

#include "base/error.h"
#include "base/util.h"
#include "io/codec/crc.h"

#define MAGIC "LTcursor"

static_assert(sizeof(struct lt_state_head) == 64, "the saved state has a fixed layout");

struct lt_state_head lt_state_head_of(const struct lt_sampler *s, struct lt_point at)
{
	const struct lt_ordering *o = &s->order;
	struct lt_order_state own = o->ops->state ? o->ops->state(o) : (struct lt_order_state){ 0 };

	return (struct lt_state_head){
		.magic = MAGIC,
		.version = htole16(LT_STATE_PLAIN),
		.order = (uint8_t)o->number,
		.indexed = !!s->subset,
		.narrow = htole32(own.narrow),
		.seed = htole64(o->seed),
		.epoch = htole64(at.epoch),
		.position = htole64(at.position),
		.samples = htole64(o->samples),
		.wide = htole64(own.wide),
		.indices_crc = htole32(s->subset ? s->subset->crc : 0),
	};
}

size_t lt_state_write(void *state, struct lt_state_head head)
{
	head.crc = htole32(lt_crc32(0, &head, offsetof(struct lt_state_head, crc)));
	memcpy(state, &head, sizeof(head));
	return sizeof(head);
}

int lt_state_parse(struct lt_state_head *out, const void *state, size_t nbytes,
		   struct lt_error *err)
{
	uint16_t version;

	if (nbytes < offsetof(struct lt_state_head, order) ||
	    memcmp(state, MAGIC, sizeof(out->magic)) != 0)
		return lt_fail(err, -EBADMSG, "these %zu bytes are not a loader's state", nbytes);
	version = lt_le16((const char *)state + offsetof(struct lt_state_head, version));
	if (version > LT_STATE_MIXED)
		return lt_fail(
			err, -ENOTSUP,
			"the loader's state has version %u, which is newer than liblazytensor " PACKAGE_VERSION,
			version);
	if (nbytes < sizeof(*out))
		return lt_fail(err, -EBADMSG,
			       "the loader's state is truncated: it has %zu of %zu bytes", nbytes,
			       sizeof(*out));
	memcpy(out, state, sizeof(*out));
	if (le32toh(out->crc) != lt_crc32(0, out, offsetof(struct lt_state_head, crc)) ||
	    !version || le64toh(out->position) > le64toh(out->samples))
		return lt_fail(err, -EBADMSG, "the loader's state is damaged");
	return 0;
}

static int fail_other(const char *other, struct lt_error *err)
{
	return lt_fail(err, -EINVAL,
		       "the state was saved with %s, so samples would be lost or repeated", other);
}

int lt_state_check_order(const struct lt_state_head *theirs, const struct lt_sampler *s,
			 struct lt_error *err)
{
	struct lt_state_head ours = lt_state_head_of(s, (struct lt_point){ 0 });

	if (theirs->order != ours.order)
		return fail_other("another order", err);
	if (theirs->wide != ours.wide || theirs->narrow != ours.narrow)
		return fail_other(s->order.ops->state ? s->order.ops->other_state : "another order",
				  err);
	return 0;
}

int lt_state_check(const struct lt_state_head *theirs, const struct lt_sampler *s,
		   struct lt_error *err)
{
	struct lt_state_head ours = lt_state_head_of(s, (struct lt_point){ 0 });
	int ret;

	if (theirs->version != ours.version)
		return fail_other("a mixture", err);
	if (theirs->samples != ours.samples)
		return lt_fail(err, -EINVAL,
			       "the state was saved with %" PRIu64
			       " samples in an epoch, and this loader has %" PRIu64,
			       (uint64_t)le64toh(theirs->samples), s->order.samples);
	ret = lt_state_check_order(theirs, s, err);
	if (!ret && (theirs->indexed != ours.indexed || theirs->indices_crc != ours.indices_crc))
		return fail_other("other indices", err);
	return ret;
}
