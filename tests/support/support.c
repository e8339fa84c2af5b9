// SPDX-License-Identifier: MIT
/* The test runner, and checks that many tests make. */
#include "support.h"

#include <fcntl.h>
#include <ftw.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

struct lt_error err;

static char scratch[] = "scratch-XXXXXX";
static int start_folder;

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	return remove(path);
}

static void remove_scratch(void)
{
	if (!fchdir(start_folder))
		nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void skip(const char *why)
{
	printf("skipped: %s\n", why);
	remove_scratch();
	exit(77);
}

static void enter_own_folder(void)
{
	char folder[] = "XXXXXX";

	ck_assert(mkdtemp(folder) && !chdir(folder));
}

int main(void)
{
	SRunner *runner;
	TCase *tests;
	Suite *suite;
	int failed;

	/* Not in /tmp, which is often memory, and so never cold. */
	start_folder = open(".", O_RDONLY | O_CLOEXEC);
	if (!mkdtemp(scratch) || chdir(scratch)) {
		perror("cannot make a scratch folder here");
		return 1;
	}
	suite = suite_create(program_invocation_short_name);
	tests = tcase_create("all");
	suite_add_tcase(suite, tests);
	runner = srunner_create(suite);
	/* Check has read that variable already. */
	if (!getenv("CK_DEFAULT_TIMEOUT"))
		tcase_set_timeout(tests, 180);
	tcase_add_checked_fixture(tests, enter_own_folder, drop_kept);
	add_tests(tests);

	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	remove_scratch();
	return !!failed;
}

void check_failure(int ret, int code, const char *text, const char *file, int line)
{
	ck_assert_msg(ret == code && err.code == code && strstr(err.message, text),
		      "%s:%d: wanted %d and '%s', got %d and '%s'", file, line, code, text, ret,
		      ret < 0 ? err.message : "");
	err = (struct lt_error){ 0 };
}

char *noise(size_t size, uint64_t seed)
{
	uint64_t *words = malloc(size + sizeof(*words)), x = seed * 0x2545f4914f6cdd1d + 1;

	ck_assert_ptr_nonnull(words);
	for (size_t i = 0; i <= size / sizeof(*words); i++) {
		x = x * 6364136223846793005 + 1442695040888963407;
		words[i] = x ^ x >> 32;
	}
	return (char *)words;
}

void check_bytes(const void *got, const void *want, size_t size)
{
	size_t i = 0;

	if (!size || !memcmp(got, want, size))
		return;
	while (!memcmp((const char *)got + i, (const char *)want + i, 1))
		i++;
	ck_abort_msg("byte %zu of %zu is wrong", i, size);
}

void check_noise(const void *got, size_t size, uint64_t seed)
{
	char *want = noise(size, seed);

	check_bytes(got, want, size);
	free(want);
}

void *data_of(const struct lt_tensor *tensor)
{
	void *data;

	OK(lt_tensor_data(&data, tensor, &err));
	return data;
}

void write_file(const char *path, const void *data, size_t size)
{
	FILE *file = fopen(path, "we");

	ck_assert(file && fwrite(data, 1, size, file) == size && !fclose(file));
}

char *read_file(const char *path, size_t *size)
{
	FILE *file = fopen(path, "re");
	struct stat st;
	char *data;

	ck_assert(file && !fstat(fileno(file), &st));
	*size = (size_t)st.st_size;
	data = calloc(*size + 1, 1);
	ck_assert(data && fread(data, 1, *size, file) == *size && !fclose(file));
	return data;
}

void overwrite(const char *path, size_t offset, const void *data, size_t size)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (pwrite(fd, data, size, (off_t)offset) != (ssize_t)size || close(fd))
		ck_abort_msg("cannot write to %s", path);
}

void flip_bit(const char *path, size_t offset, unsigned int bit)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint8_t byte = 0;

	if (pread(fd, &byte, 1, (off_t)offset) != 1 || close(fd))
		ck_abort_msg("%s has no byte %zu", path, offset);
	byte ^= 1U << bit;
	overwrite(path, offset, &byte, 1);
}

void check_same_files(const char *path, const char *other)
{
	size_t size, other_size;
	char *a = read_file(path, &size), *b = read_file(other, &other_size);

	ck_assert_msg(size == other_size && !memcmp(a, b, size), "%s and %s differ", path, other);
	free(a);
	free(b);
}

void make_cold(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fsync(fd) || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) || close(fd))
		abort();
}

size_t cached_bytes(const char *path, size_t size)
{
	size_t page = (size_t)getpagesize(), pages = (size + page - 1) / page, total = 0;
	unsigned char *resident = calloc(pages, 1);
	int fd = open(path, O_RDONLY);
	void *map = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (!resident || map == MAP_FAILED || mincore(map, size, resident))
		abort();
	for (size_t i = 0; i < pages; i++)
		total += resident[i] & 1 ? page : 0;
	munmap(map, size);
	close(fd);
	free(resident);
	return total < size ? total : size;
}

bool can_be_cold(void)
{
	static const char block[64 * KiB] = { 1 };
	int fd = open("probe", O_RDWR | O_CREAT, 0600);

	if (write(fd, block, sizeof(block)) < 0 || fcntl(fd, F_SETFL, O_DIRECT) || close(fd))
		return false;
	make_cold("probe");
	return !cached_bytes("probe", sizeof(block));
}

static int pipes[256];
static size_t pipe_count;

void hold_warm(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), ends[2];
	ssize_t moved;

	do {
		ck_assert(fd >= 0 && pipe_count < ARRAY_SIZE(pipes) && !pipe2(ends, O_CLOEXEC));
		/* Without room, this holds less, and the test takes its chances. */
		moved = fcntl(ends[1], F_SETPIPE_SZ, MiB) < 0 ?
				0 :
				splice(fd, NULL, ends[1], NULL, MiB, 0);
		pipes[pipe_count++] = ends[0];
		close(ends[1]);
	} while (moved > 0);
	close(fd);
}

void release_warm(void)
{
	while (pipe_count)
		close(pipes[--pipe_count]);
}

size_t status_bytes(const char *field)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];

	ck_assert_ptr_nonnull(status);
	while (fgets(line, sizeof(line), status) && strncmp(line, field, strlen(field)) != 0)
		;
	ck_assert(!feof(status) && !fclose(status));
	return strtoull(line + strlen(field), NULL, 10) * KiB;
}

bool readable(int fd, int timeout_ms)
{
	ck_assert_int_ge(fd, 0);
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

void forbid_syscall(int number, int third, int error)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, third, 0, third >= 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	ck_assert(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
		  !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static struct lt_tensor **kept;
static size_t kept_count;

struct lt_tensor *keep(struct lt_tensor *tensor)
{
	if (kept_count % 256 == 0)
		kept = reallocarray(kept, kept_count + 256, sizeof(struct lt_tensor *));
	if (!kept)
		abort();
	return kept[kept_count++] = tensor;
}

void drop_kept(void)
{
	while (kept_count)
		lt_tensor_unref(kept[--kept_count]);
}

struct lt_tensor *part(const struct lt_tensor *tensor, const char *text)
{
	return MAKE(lt_tensor_index, tensor, text);
}

struct lt_tensor *open_tensor(const char *path, const char *name, struct lt_context *ctx)
{
	struct lt_tensor *tensor;
	struct lt_file *file;

	OK(lt_file_open(&file, path, OPTS(lt_file_opts, .context = ctx), &err));
	OK(lt_file_tensor(&tensor, file, name, &err));
	lt_file_unref(file);
	return tensor;
}

struct lt_load_item *open_items(const char *path, size_t *count, struct lt_context *ctx)
{
	struct lt_load_item *items;
	struct lt_file *file;

	OK(lt_file_open(&file, path, OPTS(lt_file_opts, .context = ctx), &err));
	*count = lt_file_count(file);
	items = calloc(*count + 1, sizeof(*items));
	ck_assert_ptr_nonnull(items);
	for (size_t i = 0; i < *count; i++)
		OK(lt_file_tensor_at(&items[i].source, file, i, &err));
	lt_file_unref(file);
	return items;
}

void free_items(struct lt_load_item *items, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		lt_tensor_unref(items[i].source);
		lt_tensor_unref(items[i].dest);
	}
	free(items);
}

void check_model(const char *path, const struct lt_load_opts *opts, struct lt_progress *progress,
		 void (*fetch)(void *to, const struct lt_tensor *from))
{
	size_t count, index;
	struct lt_load_item *items = open_items(path, &count, opts ? opts->context : NULL);
	struct lt_tensor *tensor;
	struct lt_load *load;

	OK(lt_load_start(&load, items, count, opts, &err));
	for (size_t i = 0; i < count; i++) {
		size_t nbytes;
		char *copy;

		ck_assert_msg(lt_load_next(load, LT_FOREVER, &index, &tensor, &err) == 1, "%s",
			      err.message);
		ck_assert_msg(!items[index].dest, "item %zu was reported twice", index);
		items[index].dest = tensor;
		nbytes = lt_tensor_nbytes(items[index].source);
		ck_assert_uint_eq(lt_tensor_nbytes(tensor), nbytes);
		copy = fetch ? malloc(nbytes + 1) : NULL;
		if (fetch)
			fetch(copy, tensor);
		check_noise(fetch ? copy : data_of(tensor), nbytes, index);
		free(copy);
	}
	ck_assert_int_eq(lt_load_next(load, LT_FOREVER, &index, &tensor, &err), 0);
	if (progress)
		OK(lt_load_progress(progress, load, &err));
	lt_load_free(load);
	free_items(items, count);
}
