// SPDX-License-Identifier: MIT
/* Writing a loader's cursor as 64 bytes, and checking that such bytes suit another loader. */
#include <assert.h>

#include "base/error.h"
#include "base/util.h"
#include "dataset/sampler.h"
#include "io/codec/crc.h"

#define MAGIC "LTcursor"
#define STATE_VERSION 1

/* Little-endian. */
struct state {
	char magic[8];
	uint16_t version;
	uint8_t order, indexed;
	uint32_t narrow; /* this and @wide are the order's own: see struct lt_order_state */
	uint64_t seed, epoch, position, samples, wide;
	uint32_t indices_crc;
	uint32_t crc; /* of all before it */
};

static_assert(sizeof(struct state) == 64, "the saved state has a fixed layout");

static struct state state_of(const struct lt_sampler *s, struct lt_point at)
{
	const struct lt_ordering *o = &s->order;
	struct lt_order_state own = o->ops->state ? o->ops->state(o) : (struct lt_order_state){ 0 };
	struct state state = {
		.magic = MAGIC,
		.version = htole16(STATE_VERSION),
		.order = (uint8_t)o->number,
		.indexed = !!s->indices,
		.narrow = htole32(own.narrow),
		.seed = htole64(o->seed),
		.epoch = htole64(at.epoch),
		.position = htole64(at.position),
		.samples = htole64(o->samples),
		.wide = htole64(own.wide),
		.indices_crc = htole32(s->indices_crc),
	};

	state.crc = htole32(lt_crc32(0, &state, offsetof(struct state, crc)));
	return state;
}

size_t lt_state_write(uint8_t *state, const struct lt_sampler *s, struct lt_point at)
{
	struct state ours = state_of(s, at);

	memcpy(state, &ours, sizeof(ours));
	return sizeof(ours);
}

static int parse(struct state *out, const char *bytes, size_t nbytes, struct lt_error *err)
{
	if (nbytes < offsetof(struct state, order) || memcmp(bytes, MAGIC, sizeof(out->magic)) != 0)
		return lt_fail(err, -EBADMSG, "these %zu bytes are not a loader's state", nbytes);
	if (lt_le16(bytes + offsetof(struct state, version)) > STATE_VERSION)
		return lt_fail(
			err, -ENOTSUP,
			"the loader's state has version %u, which is newer than liblazytensor " PACKAGE_VERSION,
			lt_le16(bytes + offsetof(struct state, version)));
	if (nbytes < sizeof(*out))
		return lt_fail(err, -EBADMSG,
			       "the loader's state is truncated: it has %zu of %zu bytes", nbytes,
			       sizeof(*out));
	memcpy(out, bytes, sizeof(*out));
	if (le32toh(out->crc) != lt_crc32(0, out, offsetof(struct state, crc)) || !out->version ||
	    le64toh(out->position) > le64toh(out->samples))
		return lt_fail(err, -EBADMSG, "the loader's state is damaged");
	return 0;
}

int lt_state_read(struct lt_point *at, uint64_t *seed, const struct lt_sampler *s,
		  const void *state, size_t nbytes, struct lt_error *err)
{
	struct state theirs, ours = state_of(s, (struct lt_point){ 0 });
	const char *other = NULL;
	int ret = parse(&theirs, state, nbytes, err);

	if (ret)
		return ret;
	if (theirs.samples != ours.samples)
		return lt_fail(err, -EINVAL,
			       "the state was saved with %" PRIu64
			       " samples in an epoch, and this loader has %" PRIu64,
			       (uint64_t)le64toh(theirs.samples), s->order.samples);
	if (theirs.order != ours.order)
		other = "another order";
	else if (theirs.wide != ours.wide || theirs.narrow != ours.narrow)
		other = s->order.ops->state ? s->order.ops->other_state : "another order";
	else if (theirs.indexed != ours.indexed || theirs.indices_crc != ours.indices_crc)
		other = "other indices";
	if (other)
		return lt_fail(err, -EINVAL,
			       "the state was saved with %s, so samples would be lost or repeated",
			       other);
	*at = (struct lt_point){ le64toh(theirs.epoch), le64toh(theirs.position) };
	*seed = le64toh(theirs.seed);
	return 0;
}
