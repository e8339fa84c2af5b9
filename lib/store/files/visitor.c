// SPDX-License-Identifier: MIT
/* Finding the files to visit, and reporting faults and progress to the caller. */
#include "store/files/visitor.h"

#include <fnmatch.h>
#include <jansson.h>

#include "base/error.h"
#include "base/opts.h"
#include "format/format.h"
#include "load/scan-all.h"

int lt_visitor_init(struct lt_visitor *v, const struct lt_store_opts *user, uint64_t known_flags,
		    struct lt_error *err)
{
	int ret;

	*v = (struct lt_visitor){ .progress.size = sizeof(v->progress) };
	ret = lt_opts_copy(&v->opts, sizeof(v->opts), user, err);
	v->opts.context = lt_context_or_default(v->opts.context);
	v->opener = (struct lt_opener){ .ctx = v->opts.context,
					.unchecked = v->opts.flags & LT_STORE_NO_VERIFY };
	if (!ret && v->opts.raw_offset && !v->opts.raw)
		return lt_fail(err, -EINVAL, "raw_offset needs a raw layout");
	return ret ? ret : lt_flags_check(v->opts.flags, known_flags, err);
}

void lt_visitor_report(struct lt_visitor *v, struct lt_report report)
{
	report.size = sizeof(report);
	if (v->opts.report && !v->stopped)
		v->stopped = v->opts.report(&report, v->opts.report_arg);
}

int lt_visitor_check_stopped(const struct lt_visitor *v, struct lt_error *err)
{
	return v->stopped ? lt_fail(err, -ECANCELED, "stopped by the caller") : 0;
}

static int add_size(void *total, const struct lt_found *found, struct lt_error *err)
{
	if (!found->fault && found->is_file)
		*(uint64_t *)total += found->size;
	return 0;
}

int lt_visitor_walk(struct lt_visitor *v, const char *folder, lt_walk_fn *fn, void *arg,
		    struct lt_error *err)
{
	int ret = lt_require_local(folder, "a local folder can be taken file by file", err);
	char snapshot[80];
	const char *root;

	if (!ret)
		ret = lt_catalog_snapshot(snapshot, sizeof(snapshot), NULL, folder, err);
	if (ret < 0)
		return ret;
	root = ret ? LT_PATH("%s/%s", folder, snapshot) : folder;
	ret = v->opts.progress ? lt_walk(root, add_size, &v->progress.bytes_total, err) : 0;
	return ret ? ret : lt_walk(root, fn, arg, err);
}

void lt_visitor_enter(struct lt_visitor *v, uint64_t nbytes)
{
	v->progress.bytes_done = v->goal;
	v->goal += nbytes;
	v->progress.bytes_total = lt_max(v->progress.bytes_total, v->goal);
}

/* A compressed file gives more bytes than it has, so they count as a share of the way. */
int lt_visitor_advance(struct lt_visitor *v, uint64_t nbytes, uint64_t left, struct lt_error *err)
{
	uint64_t way = v->goal - v->progress.bytes_done;

	v->progress.bytes_done +=
		nbytes < left ? (uint64_t)((unsigned __int128)way * nbytes / left) : way;
	if (v->opts.progress && !v->stopped)
		v->stopped = v->opts.progress(&v->progress, v->opts.progress_arg);
	return lt_visitor_check_stopped(v, err);
}

int lt_visitor_idle(void *visitor, struct lt_error *err)
{
	return lt_visitor_advance(visitor, 0, 1, err);
}

void lt_visitor_fault(struct lt_visitor *v, const char *path, struct lt_str tensor,
		      const struct lt_error *why)
{
	struct lt_error named;

	/* What fails for lack of memory seldom knows which file it is for. */
	if (why->code == -ENOMEM && !strstr(why->message, path)) {
		lt_error_set(&named, why->code, "%s: %s", path, why->message);
		why = &named;
	}
	if (!v->first.code)
		v->first = *why;
	lt_visitor_report(v, (struct lt_report){ .path = path, .error = why, .tensor = tensor });
}

static bool named(const char *path, const char *pattern)
{
	return lt_path_matches(pattern, lt_path_name(path), FNM_CASEFOLD);
}

int lt_visitor_open(struct lt_visitor *v, struct lt_table *table, const char *path,
		    struct lt_error *err)
{
	bool ours =
		named(path, "*.@(np[yz]|gguf|safetensors|safetensors?(.ltz).index*.json)?(.zst)") ||
		named(path, "*.ltz");
	bool likely = ours || named(path, "*.index*.json") || named(path, "*.@(bin|idx)?(.zst)");
	int ret;

	/* Text that is no index need not be valid JSON, nor an unrelated archive whole. */
	if (named(path, "*" LT_SUMS_ENDING) ||
	    (named(path, "*.@(json*|txt|md|ipynb|zip|tar.zst)") && !likely))
		return 0;
	ret = lt_catalog_path(table, v->opener, path, err);
	if (!ret)
		return 1;
	/* Other protocol buffers, such as TensorFlow's saved_model.pb, start as ONNX's do. */
	if (ret == -EBADMSG && table->format == lt_format_onnx.name &&
	    !named(path, "*.onnx?(.zst|.ltz)"))
		ret = -ENOEXEC;
	lt_table_destroy(table);
	if (ret != -ENOEXEC && ret != -ENOTSUP)
		return ret;
	/* Such a name can also be a TorchScript model's, which is no fault of the folder. */
	if (ret == -ENOEXEC && named(path, LT_TORCH_WEIGHTS))
		return ret;
	/* An .ltz may hold a headerless file, which opening it as that will show. */
	if (named(path, "*.ltz") && !named(path, "*.@(np[yz]|gguf|safetensors).ltz"))
		return 0;
	return ours ? ret : 0;
}

bool lt_is_in_slot(const struct lt_source *file)
{
	return !fnmatch("*" LT_STAGE_ENDING "/[ab]/*", file->name, 0);
}

struct folder_walk {
	struct lt_visitor *visitor;
	lt_visit_fn *visit;
	size_t found;
	json_t *bare_files; /* the paths of those with no header that have been visited */
};

/* A checksum file is the only trace of a lost file. A save also leaves them briefly. */
static int check_not_orphaned(const struct lt_visitor *v, const char *sums, struct lt_error *err)
{
	const char *path = LT_PATH("%.*s", (int)(strlen(sums) - strlen(LT_SUMS_ENDING)), sums);
	struct lt_str folder = lt_path_folder(path);
	struct lt_listing listing;
	bool saving = false;
	int ret;

	if (lt_name_exists(v->opener, path) || lt_has_packed_form(v->opener, path))
		return 0;
	ret = lt_scheme_list(&listing, v->opts.context,
			     LT_PATH("%.*s.", (int)folder.len, folder.data), err);
	if (ret)
		return lt_fail_in(err, ret, "%s: cannot list its folder", sums);
	for (size_t i = 0; i < listing.count; i++)
		saving |= lt_str_ends(lt_cstr(listing.entries[i].name), LT_STAGE_ENDING);
	lt_listing_destroy(&listing);
	if (saving)
		return 0;
	return lt_fail(err, -ENOENT,
		       "%s: the file is missing; if it was removed on purpose, delete %s too", path,
		       sums);
}

/* Both the walk and any number of models can lead to such a file. It is visited once. */
static int visit_bare(struct folder_walk *walk, const struct lt_table *table,
		      struct lt_source *file, struct lt_error *err)
{
	if (json_object_get(walk->bare_files, file->name))
		return 1;
	if (json_object_set_new_nocheck(walk->bare_files, file->name, json_null()))
		return lt_fail_nomem_in(err, file->name);
	walk->visit(walk->visitor, table, file);
	return 1;
}

/* Returns 1 if the file is one of ours, 0 if not, or an error. */
static int visit_file(struct folder_walk *walk, const char *path, struct lt_error *err)
{
	struct lt_visitor *v = walk->visitor;
	struct lt_opener headerless = { v->opener.ctx, v->opener.unchecked, .headerless = true };
	struct lt_table table = { 0 };
	struct lt_source *file;
	int ret;

	if (json_object_get(walk->bare_files, path))
		return 1;
	ret = lt_visitor_open(v, &table, path, err);
	/* The walk comes to the table's other files by itself, unless they are hidden or bare. */
	for (size_t i = 0; i < table.file_count && !v->stopped; i++) {
		bool is_dcp = ret > 0 && table.format == lt_dcp_format;

		if (!is_dcp &&
		    (!strcmp(table.files[i]->name, path) || lt_is_in_slot(table.files[i])))
			walk->visit(v, &table, table.files[i]);
		else if (is_dcp || (ret > 0 && table.format == lt_format_onnx.name))
			ret = visit_bare(walk, &table, table.files[i], err);
	}
	if (!ret && (named(path, "*.ltz") || lt_name_exists(v->opener, LT_SUMS_OF(path))) &&
	    !(ret = lt_source_open(&file, headerless, path, err))) {
		ret = visit_bare(walk, &table, file, err);
		lt_source_unref(file);
	}
	lt_table_destroy(&table);
	return !ret && named(path, "*" LT_SUMS_ENDING) ? check_not_orphaned(v, path, err) : ret;
}

static int visit_found(void *arg, const struct lt_found *found, struct lt_error *err)
{
	struct folder_walk *walk = arg;
	struct lt_error why;
	int ret = lt_visitor_check_stopped(walk->visitor, err);

	if (ret)
		return ret;
	if (found->fault) {
		why = *found->fault;
		ret = why.code;
	} else if (found->is_file) {
		lt_visitor_enter(walk->visitor, found->size);
		ret = visit_file(walk, found->path, &why);
	}
	if (ret < 0)
		lt_visitor_fault(walk->visitor, found->path, (struct lt_str){ 0 }, &why);
	walk->found += !!ret;
	return 0;
}

static int visit_folder(struct lt_visitor *v, const char *path, lt_visit_fn *visit,
			struct lt_error *err)
{
	struct folder_walk walk = { .visitor = v, .visit = visit, .bare_files = json_object() };
	struct lt_table table = { 0 };
	int ret = walk.bare_files ? lt_visitor_walk(v, path, visit_found, &walk, err) :
				    lt_fail_nomem_in(err, path);

	json_decref(walk.bare_files);
	if (!ret && !walk.found)
		return lt_fail(err, -ENOEXEC,
			       "%s: the folder holds no shard index and no tensor file", path);
	if (ret || v->first.code)
		return ret;
	/* Each file can be sound, and one of a set of shards still be missing. */
	ret = lt_catalog_path(&table, v->opener, path, err);
	lt_table_destroy(&table);
	return ret == -ENOENT || lt_is_transient(ret) ? ret : 0;
}

int lt_visitor_run(struct lt_visitor *v, const char *path, lt_visit_fn *visit, struct lt_error *err)
{
	struct lt_table table = { 0 };
	struct lt_error why;
	int ret;

	/* A folder of another scheme stands for the model that it opens as. */
	if (!v->opts.raw && lt_scheme_of(path) == &lt_scheme_local &&
	    lt_name_is_folder(v->opener, path))
		ret = visit_folder(v, path, visit, &why);
	else
		ret = lt_catalog_open(&table, v->opener, path, v->opts.raw, v->opts.raw_offset,
				      &why);
	v->alone = table.file_count == 1;
	for (size_t i = 0; !ret && i < table.file_count; i++)
		v->progress.bytes_total += lt_source_base(table.files[i])->size;
	for (size_t i = 0; !ret && i < table.file_count; i++) {
		ret = lt_visitor_check_stopped(v, &why);
		if (ret)
			break;
		lt_visitor_enter(v, lt_source_base(table.files[i])->size);
		visit(v, &table, table.files[i]);
	}
	if (ret)
		lt_visitor_fault(v, path, (struct lt_str){ 0 }, &why);
	lt_table_destroy(&table);
	if (v->first.code && err)
		*err = v->first;
	return v->first.code;
}

static int on_span(void *arg, const struct lt_span *span, int fault, struct lt_error *err)
{
	struct lt_pass *pass = arg;
	uint64_t nbytes = pass->uncounted ? 0 : span->nbytes;
	int ret;

	if (fault)
		return pass->on_fault ? pass->on_fault(pass, span->index, err) : fault;
	ret = pass->consume && span->nbytes ?
		      pass->consume(pass->arg, span->data, span->nbytes, err) :
		      0;
	if (!ret)
		ret = lt_visitor_advance(pass->visitor, nbytes, pass->left, err);
	pass->left -= nbytes;
	return ret;
}

int lt_pass_run(struct lt_pass *pass, struct lt_error *err)
{
	const struct lt_store_opts *opts = &pass->visitor->opts;
	uint64_t flags = (opts->flags & LT_STORE_KEEP_CACHED ? LT_SCAN_KEEP_CACHED : 0) |
			 (pass->on_fault ? 0 : LT_SCAN_ORDERED);

	for (size_t i = 0; i < pass->count; i++)
		pass->left += pass->tensors[i]->nbytes;
	return lt_scan_all(pass->tensors, pass->count, opts->context, flags, on_span, pass, err);
}

int lt_visitor_read(struct lt_visitor *v, struct lt_source *source, lt_consume_fn *consume,
		    void *arg, struct lt_error *err)
{
	struct lt_tensor *bytes = NULL;
	struct lt_pass pass = { v, &bytes, 1, .consume = consume, .arg = arg };
	int ret;

	if (!source->size)
		return 0;
	ret = lt_source_bytes(&bytes, source, 0, source->size, (struct lt_str){ 0 }, err);
	if (!ret)
		ret = lt_pass_run(&pass, err);
	lt_tensor_unref(bytes);
	return ret;
}
