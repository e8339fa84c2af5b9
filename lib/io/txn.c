// SPDX-License-Identifier: MIT
/* Beginning and ending a transaction of any scheme. */
#include "io/txn.h"

#include "base/error.h"
#include "io/scheme.h"

int lt_txn_begin(struct lt_txn **out, const char *name, const struct lt_txn_opts *opts,
		 struct lt_error *err)
{
	const struct lt_scheme *scheme = lt_scheme_of(name);
	int ret;

	if (!scheme->begin)
		return lt_fail(err, -ENOTSUP, "the scheme '%s' can only be read", scheme->name);
	ret = scheme->begin(out, name, opts, err);
	return ret == -ENOENT ? lt_scheme_explain_missing(name, err) : ret;
}

int lt_txn_end(struct lt_txn *txn, int ret, const char *name, struct lt_error *err)
{
	const char *state = "not written";

	if (txn && txn->half_copied)
		state = "it is incomplete, and the new content is in the hidden folder beside it";
	else if (txn && txn->committed)
		state = "it has the new content, but the save did not finish";
	else if (txn && txn->indexed)
		state = "it has the old content, and the index beside it has the new";
	else if (txn && txn->in_doubt)
		state = "it has either the old content or the new, as the last step was not confirmed";
	if (txn)
		txn->ops->free(txn);
	return ret ? lt_fail_in(err, ret, "%s: %s", name, state) : 0;
}
