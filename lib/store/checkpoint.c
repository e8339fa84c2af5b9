// SPDX-License-Identifier: MIT
/* The shards of a safetensors save, and their index. */
#include "base/error.h"
#include "base/shard-name.h"
#include "store/save.h"

/* An index names packed shards as they are once unpacked. */
static void print_index(FILE *out, const struct lt_save *s, const char *prefix)
{
	const char *whole = lt_path_name(s->txn->name);

	fprintf(out,
		"{\n  \"metadata\": {\n%s    \"total_size\": %" PRIu64
		"\n  },\n  \"weight_map\": {",
		prefix ? "" : "    \"" LT_WHOLE_MARK "\": true,\n", s->bytes_total);
	for (size_t shard = 0; shard < s->shards; shard++) {
		const char *name = LT_SHARD_NAME(whole, shard, s->shards);
		struct lt_str file =
			lt_path_unpacked(prefix ? LT_PATH("%s%s", prefix, name) : whole);

		for (size_t i = s->shard_starts[shard]; i < s->shard_starts[shard + 1]; i++) {
			fputs(i ? ",\n    " : "\n    ", out);
			lt_json_write_string(out, s->tensors[i]->name);
			fputs(": ", out);
			lt_json_write_string(out, file);
		}
	}
	fputs("\n  }\n}\n", out);
}

static int make_index(void *save, struct lt_text *text, const char *prefix, struct lt_error *err)
{
	int ret = lt_text_open(text, err);

	if (!ret)
		print_index(text->stream, save, prefix);
	return lt_text_close(text, ret, err);
}

void lt_save_as_checkpoint(struct lt_save *s)
{
	s->checkpoint.shards = s->shards;
	s->checkpoint.with_sums = !(s->opts.flags & LT_SAVE_NO_CHECKSUMS);
	s->checkpoint.make_index = make_index;
	s->checkpoint.check_cancelled = lt_save_check_cancelled;
	s->checkpoint.arg = s;
	s->txn->checkpoint = &s->checkpoint;
}
