// SPDX-License-Identifier: MIT
/* Saves that are killed, or meet a full or failing disk, at each of their calls. */
#include <sys/stat.h>
#include <unistd.h>

#include "faults.h"
#include "versions.h"

#define WHOLE (CREATE | WRITE | SYNC | CLOSE | RENAME | REMOVE | MKDIR)
#define PLAIN "d/m.safetensors"

static const char *path = PLAIN;
/* By number. The save under test is of the latest. */
static struct version versions[256];
static int latest;

/* What the two ways to open it give. */
static struct sight {
	int path, folder;
} before;
static char files_before[8 * KiB];

static int save_latest(void)
{
	return save_version(path, versions[latest], context(), &err);
}

static void plan_next(struct version v)
{
	v.number = ++latest;
	versions[latest] = v;
}

/* Returns the version that @where holds, whole and with its checksums; 0 for none. */
static int version_in(const char *where)
{
	int number = load_version(where, context(), &err);

	if (number == (where == path ? -ENOENT : -ENOEXEC))
		return 0;
	ENSURE(number > 0 && number <= latest);
	return number;
}

static struct sight run_hook(void)
{
	struct sight now = { version_in(path), version_in("d") };
	size_t unsummed = now.path ? count_unsummed(path) : 0;

	if (now.path && !strstr(path, ".ltz") && !strstr(path, ".npz")) {
		int whole = read_version(PLAIN), indexed = read_version(PLAIN ".index.json");
		int files = versions[now.path].shards + (versions[now.path].shards > 1);

		ENSURE(unsummed == (size_t)(versions[now.path].sums ? 0 : files));
		ENSURE(now.path == (whole ? whole : indexed));
		ENSURE(now.folder == now.path);
	}
	return now;
}

static struct sight check_old_or_new(void)
{
	struct sight now = run_hook();

	ENSURE(now.path == before.path || now.path == latest);
	ENSURE(now.folder == before.folder || now.folder == latest);
	return now;
}

static void add_file(char *list, const char *name, bool sums)
{
	sprintf(list + strlen(list), sums ? "%1$s %1$s.ltsum " : "%1$s ", name);
}

static void check_files(struct version v)
{
	const char *name = path + strlen("d/");
	bool packed = strstr(path, ".ltz");
	char list[1024] = "", part[100];

	for (int i = 1; v.shards > 1 && i <= v.shards; i++) {
		snprintf(part, sizeof(part), "m-%05d-of-%05d%s", i, v.shards, name + 1);
		add_file(list, part, v.sums && !packed);
	}
	snprintf(part, sizeof(part), "%s%s", name, v.shards > 1 ? ".index.json" : "");
	add_file(list, part, v.sums && (!packed || v.shards > 1));
	ck_assert_msg(!strcmp(list_tree("d"), list), "left %s%s", list_tree("d"), fault_text());
}

/* The journal goes on, as this save must not rely on what the last one left unsynced. */
static void check_recovery(struct version v)
{
	plan_next(v);
	ENSURE(!record(save_latest));
	check_order();
	check_files(v);
	ENSURE(version_in(path) == latest);
	latest--;
}

static void check_report(struct sight now, int ret)
{
	bool untouched = strstr(err.message, ": not written: ");

	ENSURE((now.path == latest) == (!ret || strstr(err.message, "it has the new content")));
	ENSURE(ret || now.folder == latest);
	if (untouched)
		ENSURE(now.folder == before.folder && !strcmp(list_tree("d"), files_before));
}

static bool check(int fault, int ret)
{
	struct lt_error reported = err;
	struct sight now = check_old_or_new();
	static int turn;

	err = reported;
	if (fault >= 0)
		check_report(now, ret);
	if (!fault)
		check_files(versions[latest]);
	else if (turn++ % 3 == 0 && strcmp(list_tree("d"), files_before) != 0)
		check_recovery((struct version){ .shards = strstr(path, ".npz") || turn % 4 ? 1 : 2,
						 .sums = turn % 5 < 3 });
	return now.path == latest;
}

static void restore(void)
{
	clone_tree("old", "d");
}

/* Takes the folder as it is now for the start of each trial. */
static void keep_as_old(void)
{
	before = run_hook();
	snprintf(files_before, sizeof(files_before), "%s", list_tree("d"));
	clone_tree("d", "old");
}

static void start(struct version old, struct version new)
{
	/* Direct writes need a disk. */
	if (!new.tensor_bytes)
		work_in_memory();
	ck_assert(!mkdir("d", 0777));
	clear_journal();
	latest = 0;
	plan_next(old);
	OK(save_latest());
	keep_as_old();
	plan_next(new);
}

static unsigned int sweep_save(struct sweep s)
{
	s.prepare = restore;
	s.run = save_latest;
	s.check = check;
	s.name = path;
	return sweep(&s);
}

#define V(count, summed)                            \
	{                                           \
		.shards = (count), .sums = (summed) \
	}

static const struct transition {
	struct version old, new;
	const char *path;
	bool in_full;
} transitions[] = {
	{ V(1, true), V(1, true), PLAIN, true },
	{ V(2, true), V(2, true), PLAIN, true },
	{ V(0, false), V(1, true), PLAIN, false },
	{ V(1, true), V(1, false), PLAIN, false },
	{ V(1, false), V(1, true), PLAIN, false },
	{ V(1, false), V(1, false), PLAIN, false },
	{ V(0, false), V(2, false), PLAIN, false },
	{ V(1, true), V(2, true), PLAIN, false },
	{ V(2, true), V(1, true), PLAIN, false },
	{ V(3, false), V(1, false), PLAIN, false },
	{ V(2, true), V(2, false), PLAIN, false },
	{ V(3, false), V(2, true), PLAIN, false },
	{ V(1, true), V(1, true), "d/m.npz", false },
	{ V(1, true), V(1, true), PLAIN ".ltz", false },
	{ V(2, false), V(3, false), PLAIN ".ltz", false },
};

START_TEST(a_save_leaves_the_old_or_the_new_after_any_fault)
{
	const struct transition *t = &transitions[_i];
	struct sweep s = { .reaches = WHOLE | (t->new.shards > 1 ? LINK : 0),
			   .both_errors = t->in_full };

	/* Shards are written the same way whatever they replace. */
	if (!t->in_full && t->new.shards > 1)
		s.only = s.reaches = RENAME | LINK | REMOVE | (t->old.shards == 1 ? SYNC : 0);
	path = t->path;
	start(t->old, t->new);
	ck_assert_uint_eq(sweep_save(s), FOUND_BOTH);
}
END_TEST

static const struct version large = { .shards = 1, .sums = true, .tensor_bytes = 2800 * KiB };

START_TEST(a_fault_in_a_writer_thread_leaves_the_old)
{
	start((struct version)V(1, true), large);
	ck_assert_uint_eq(sweep_save((struct sweep){ .only = ALLOCATE | WRITE,
						     .reaches = ALLOCATE | WRITE }) &
				  FOUND_OLD,
			  FOUND_OLD);
	ck_assert(journal->direct_writes || !can_be_cold());
}
END_TEST

START_TEST(shards_are_copied_where_there_are_no_hard_links)
{
	start((struct version)V(2, true), (struct version)V(2, true));
	quirks.no_links = true;
	sweep_save((struct sweep){ .only = COPY | CLOSE, .reaches = COPY });
	ck_assert_uint_gt(journal->quirks_shown, 0);
}
END_TEST

START_TEST(refused_short_and_interrupted_writes_are_made_good)
{
	static const struct quirks kinds[] = { { .no_direct = true },
					       { .short_writes = true },
					       { .short_writes = true, .no_links = true } };

	start((struct version)V(1, true), _i < 2 ? large : (struct version)V(2, true));
	quirks = kinds[_i];
	OK(record(save_latest));
	ck_assert(journal->quirks_shown || (quirks.no_direct && !can_be_cold()));
	check_order();
	check_durable();
	ck_assert(check(0, 0));
}
END_TEST

static bool check_again(int fault, int ret)
{
	struct sight now = check_old_or_new();

	if (!fault)
		check_files(versions[latest]);
	return now.path == latest;
}

/* The first save dies between its commit and the end, where it leaves most to be understood. */
static const struct {
	struct version old, first, second;
	enum call call;
	size_t n;
} double_faults[] = {
	{ V(1, true), V(1, true), V(1, false), RENAME, 1 }, /* checksums are pending */
	{ V(2, true), V(2, true), V(2, false), LINK, 2 }, /* the index leads into the stage */
	{ V(1, true), V(2, true), V(1, true), RENAME, 1 }, /* a new index, and the old file */
	{ V(2, true), V(1, true), V(2, false), RENAME, 3 }, /* the index leads to the file */
};

START_TEST(a_second_save_may_die_anywhere_in_what_the_first_left)
{
	start(double_faults[_i].old, double_faults[_i].first);
	ck_assert_int_eq(attempt(save_latest, KILL, double_faults[_i].call, double_faults[_i].n),
			 -EINTR);
	keep_as_old();
	ck_assert(before.folder == latest || read_version(PLAIN ".index.json") == latest);
	ck_assert(strstr(files_before, ".ltsave"));
	plan_next(double_faults[_i].second);
	/* A kill at a sync or a close leaves what one at the next call does. */
	ck_assert_uint_eq(sweep(&(struct sweep){ restore, save_latest, check_again,
						 .only = ~(unsigned int)(SYNC | CLOSE),
						 .kills_only = true, .name = path }),
			  FOUND_BOTH);
}
END_TEST

START_TEST(faults_on_top_of_faults_leave_a_whole_version_and_do_not_pile_up)
{
	unsigned char *dice = (unsigned char *)noise(4 * (size_t)100, 7), *d = dice;
	size_t one, faults = 0;

	start((struct version)V(3, true), (struct version)V(1, true));
	one = tree_bytes("d");
	for (; latest < 100; d += 4) {
		size_t n = d[2] % (versions[latest].shards > 1 ? 90 : 45);

		clear_journal();
		faults += !!attempt(save_latest, d[3] % 4 ? KILL : EIO, ~0U, n);
		before = check_old_or_new();
		/* A whole file, visible shards, and the two sides of the stage. */
		ENSURE(tree_bytes("d") < 4 * one);
		plan_next((struct version){ .shards = 1 + d[0] % 3, .sums = d[1] % 3 });
	}
	ck_assert_uint_gt(faults, 50);
	clear_journal();
	check_recovery((struct version)V(2, true));
	free(dice);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, leave_memory);
	tcase_add_loop_test(tests, a_save_leaves_the_old_or_the_new_after_any_fault, 0,
			    ARRAY_SIZE(transitions));
	tcase_add_test(tests, a_fault_in_a_writer_thread_leaves_the_old);
	tcase_add_test(tests, shards_are_copied_where_there_are_no_hard_links);
	tcase_add_loop_test(tests, refused_short_and_interrupted_writes_are_made_good, 0, 3);
	tcase_add_loop_test(tests, a_second_save_may_die_anywhere_in_what_the_first_left, 0,
			    ARRAY_SIZE(double_faults));
	tcase_add_test(tests, faults_on_top_of_faults_leave_a_whole_version_and_do_not_pile_up);
}
