// SPDX-License-Identifier: MIT
/* tensor-inspect cache shows what is in the page cache, and prefetches, evicts or pins it. */
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands.h"
#include "machine/machine.h"
#include "render/listing.h"
#include "term/output.h"
#include "term/progress.h"
#include "term/table.h"
#include "util.h"

/* How much is prefetched between two looks at the progress. */
#define PREFETCH_STEP ((uint64_t)256 << 20)
#define BAR_NARROW 20
#define BAR_WIDE 50

/* A file, or a tensor's bytes in one. */
struct range {
	char *label;
	json_t *name;
	struct lt_mapping *map;
	uint64_t offset, nbytes, resident;
	bool known; /* how much is resident */
};

struct cache {
	const struct args *args;
	struct range *ranges;
	size_t count;
	uint64_t nbytes, resident;
	bool by_tensor, failed, unknown;
	char bar[3 * BAR_WIDE + 3];
};

static void record_error(struct cache *c, const struct lt_error *err)
{
	warn_about(err);
	c->failed = true;
}

static void add_range(struct cache *c, struct range range)
{
	c->ranges = must(reallocarray(c->ranges, c->count + 1, sizeof(*c->ranges)));
	c->ranges[c->count++] = range;
	c->nbytes += range.nbytes;
}

/* The page cache drops no page that has yet to be written. */
static void write_back(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	fdatasync(fd);
	close(fd);
}

static void add_file(struct cache *c, const char *path)
{
	struct lt_mapping_opts opts = { .size = sizeof(opts), .context = c->args->context };
	struct lt_mapping *map;
	struct lt_error err;

	if (lt_mapping_open(&map, path, 0, LT_TO_END, &opts, &err)) {
		record_error(c, &err);
		return;
	}
	if (c->args->evict)
		write_back(path);
	add_range(c, (struct range){ .label = escaped(str_of(path)),
				     .name = path_json(path),
				     .map = map,
				     .nbytes = lt_mapping_size(map) });
}

static void add_tensors(struct cache *c, const struct model *model)
{
	size_t count;
	struct row *rows = rows_new(model, &count);
	struct lt_error err;

	for (const struct row *r = rows; r < rows + count; r++) {
		struct lt_str name = lt_tensor_name(r->tensor);
		struct range range = { 0 };
		struct lt_tensor *view;

		if (lt_tensor_map(&view, r->tensor, 0, &err)) {
			if (err.code == -ENOTSUP)
				fail(&err, err.code, model->path, &name,
				     "it is not stored as plain bytes, so only its whole file can be taken");
			record_error(c, &err);
			continue;
		}
		range.map = lt_mapping_ref(lt_tensor_mapping(view, &range.offset, &range.nbytes));
		range.label = must(strdup(r->name));
		range.name = must(json_stringn(name.data, name.len));
		add_range(c, range);
		lt_tensor_unref(view);
	}
	rows_free(rows, count);
}

/* Reading a header would bring pages in, so a file that is no index or shard is only mapped. */
static void add_path(struct cache *c, const char *path)
{
	struct model model;
	struct stat st;

	if (has_scheme(path) && access(path, F_OK))
		die_at(path, NULL,
		       "it is not local, and only a local file has pages in the page cache; download it first");
	if (!c->by_tensor && !has_scheme(path) && !stat(path, &st) && S_ISREG(st.st_mode) &&
	    fnmatch("*@(.json|-of-*.gguf)", path, FNM_EXTMATCH)) {
		add_file(c, path);
		return;
	}
	model_open(&model, path, c->args);
	for (size_t i = 0; lt_file_part(model.file, i); i++) {
		if (!c->by_tensor)
			add_file(c, lt_file_part(model.file, i));
		else if (c->args->evict)
			write_back(lt_file_part(model.file, i));
	}
	if (c->by_tensor) {
		c->failed |= !!model.failure_count;
		add_tensors(c, &model);
	}
	model_close(&model);
}

static void prefetch(const struct range *r)
{
	struct lt_prefetch *step;
	struct lt_error err;

	for (uint64_t length, done = 0; done < r->nbytes; done += length) {
		length = r->nbytes - done < PREFETCH_STEP ? r->nbytes - done : PREFETCH_STEP;
		check(lt_prefetch_start(&step, r->map, r->offset + done, length, &err), &err);
		check(lt_prefetch_wait(step, LT_FOREVER, &err), &err);
		lt_prefetch_free(step);
		progress_add(length);
	}
}

static void change_residency(const struct cache *c)
{
	const struct args *args = c->args;
	uint64_t available = lt_memory_available();
	struct lt_error err;

	/* Root has no lock limit, and the kernel would kill programs to make the room. */
	if (args->pin && c->nbytes > available)
		die_at(args->path, NULL, "not pinned: it is %s, and %s of memory is available",
		       HUMAN(c->nbytes), HUMAN(available));
	progress_begin(args->evict ? "evicting" : "fetching", c->nbytes);
	for (const struct range *r = c->ranges; r < c->ranges + c->count; r++) {
		if (args->evict) {
			check(lt_mapping_evict(r->map, r->offset, r->nbytes, &err), &err);
			progress_add(r->nbytes);
		}
		if (args->prefetch || args->pin)
			prefetch(r);
		if (args->pin)
			check(lt_mapping_pin(r->map, r->offset, r->nbytes, &err), &err);
	}
	progress_end();
}

static void count_resident(struct cache *c)
{
	const struct args *args = c->args;
	struct lt_error err;

	for (struct range *r = c->ranges; r < c->ranges + c->count; r++) {
		r->known = !lt_mapping_resident(&r->resident, r->map, r->offset, r->nbytes, &err);
		c->resident += r->resident;
		if (!r->known && !c->unknown) {
			warn_about(&err);
			c->unknown = true;
			c->failed |= !args->evict && !args->prefetch && !args->pin;
		}
	}
}

/* A cell is a stretch of the range. It is blank or full only if that is exactly so. */
static const char *make_bar(struct cache *c, const struct range *r)
{
	static const char *const shades[] = { "░", "▒", "▓" };
	uint64_t cells = output_columns() >= 120 ? BAR_WIDE : BAR_NARROW;
	char *end = stpcpy(c->bar, "[");

	for (uint64_t i = 0; i < cells; i++) {
		uint64_t from = r->nbytes * i / cells, length = r->nbytes * (i + 1) / cells - from;
		uint64_t resident = r->resident ? length : 0;

		if (r->resident && r->resident < r->nbytes)
			lt_mapping_resident(&resident, r->map, r->offset + from, length, NULL);
		end = stpcpy(end, resident == length && r->resident ? "█" :
				  resident ? shades[3 * resident / length] :
					     " ");
	}
	stpcpy(end, "]");
	return c->bar;
}

enum { NAME, BAR, SHARE, RESIDENT, SIZE, COLUMNS };

static void fill_range(struct cell *cells, size_t row, void *arg)
{
	struct cache *c = arg;
	const struct range *r = &c->ranges[row];

	cells[NAME].text = r->label;
	cells[BAR].text = r->known ? make_bar(c, r) : "unknown";
	cells[BAR].style = r->known ? GREEN : PLAIN;
	set_cell(&cells[SHARE], "%s", r->known ? PERCENT(r->resident, r->nbytes) : "");
	set_cell(&cells[RESIDENT], "%s", r->known ? HUMAN(r->resident) : "");
	set_cell(&cells[SIZE], "%s", HUMAN(r->nbytes));
}

static void print_text(struct cache *c)
{
	struct column columns[COLUMNS] = {
		[NAME] = { .title = c->by_tensor ? "name" : "file" },
		[BAR] = { .title = "start to end" },
		[SHARE] = { .title = "share", .right = true },
		[RESIDENT] = { .title = "cached", .right = true, .drop_order = 1 },
		[SIZE] = { .title = "size", .right = true },
	};

	printf("%zu %s%s, %s", c->count, c->by_tensor ? "tensor" : "file", plural(c->count),
	       HUMAN(c->nbytes));
	if (!c->unknown)
		printf(", of which %s (%s) is in memory", HUMAN(c->resident),
		       PERCENT(c->resident, c->nbytes));
	printf("\n\n");
	print_table(&(struct table){ columns, COLUMNS, NAME, c->count, fill_range, c });
	/* Tensors share the pages at their ends with their neighbours. */
	if (c->args->evict && c->resident && !c->by_tensor)
		printf("\nWhat stays is mapped or pinned by another program, or has no disk behind it.\n");
	if (c->args->prefetch && !c->unknown && c->resident < c->nbytes)
		printf("\nThe kernel has dropped some of it again; --pin prevents that.\n");
}

static void print_json(const struct cache *c, bool pinned)
{
	json_t *list = must(json_array());

	for (const struct range *r = c->ranges; r < c->ranges + c->count; r++)
		append_json(list, json_pack("{s:O,s:I,s:o}", c->by_tensor ? "name" : "path",
					    r->name, "bytes", (json_int_t)r->nbytes, "resident",
					    r->known ? json_integer((json_int_t)r->resident) :
						       json_null()));
	put_json_line(json_pack("{s:I,s:o,s:b,s:o}", "bytes", (json_int_t)c->nbytes, "resident",
				c->unknown ? json_null() : json_integer((json_int_t)c->resident),
				"pinned", pinned, c->by_tensor ? "tensors" : "files", list));
}

/* Pins last as long as the process. A signal is how they are meant to end, and so no failure. */
static void hold_pins(const struct args *args)
{
	struct timespec time = { .tv_sec = (time_t)args->hold };
	sigset_t set;

	termination_signals(&set);
	sigprocmask(SIG_BLOCK, &set, NULL);
	if (!args->json && args->hold)
		printf("\nPinned for %jd s, or until Ctrl-C.\n", (intmax_t)args->hold);
	else if (!args->json)
		printf("\nPinned until Ctrl-C, or 'kill %d'.\n", getpid());
	if (fflush(stdout))
		return;
	while (sigtimedwait(&set, NULL, args->hold ? &time : NULL) < 0 && errno == EINTR)
		;
}

int cmd_cache(const struct args *args)
{
	struct cache c = { .args = args,
			   .by_tensor = args->tensors || args->only.count || args->exclude.count };
	bool pinned;

	for (size_t i = 0; i < args->path_count; i++)
		add_path(&c, args->paths[i]);
	change_residency(&c);
	count_resident(&c);
	pinned = args->pin && !c.failed;
	if (args->json)
		print_json(&c, pinned);
	else if (c.count || !c.failed)
		print_text(&c);
	if (pinned)
		hold_pins(args);

	for (struct range *r = c.ranges; r < c.ranges + c.count; r++) {
		free(r->label);
		json_decref(r->name);
		lt_mapping_unref(r->map);
	}
	free(c.ranges);
	return c.failed ? EXIT_REFUSED : 0;
}
