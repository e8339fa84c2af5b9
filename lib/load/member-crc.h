/* SPDX-License-Identifier: MIT */
/* Checking the CRC of a stored ZIP member, which the items that are views of it supply terms of. */
#ifndef LT_LOAD_MEMBER_CRC_H
#define LT_LOAD_MEMBER_CRC_H

#include "load/pipeline.h"

/* Whether the CRC of an item's archive member could take other items, or other reads, to check. */
bool lt_member_is_shared(const struct lt_pipeline *p, const struct lt_work_item *item);
/* Once all items are prepared. */
int lt_members_share_checks(struct lt_pipeline *p, struct lt_error *err);
/*
 * Takes an item that has had all its pieces, and returns those that are now checked, by way of
 * next_checked: none yet, or itself and any that have waited. Needs the lock.
 */
struct lt_work_item *lt_member_finish(struct lt_pipeline *p, struct lt_work_item *item);
/* Whether another item, all of whose reads are under way, has yet to check this one's member. */
bool lt_member_is_being_checked(const struct lt_work_item *item);

#endif
