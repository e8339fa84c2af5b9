// SPDX-License-Identifier: MIT
/* The interposed functions pass each call on under another of its names. Syncs are only logged. */
#include "faults.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* Named for the linker only, as the headers may rename or wrap the real ones. */
#define INTERPOSE(name, ...)                                \
	long interposed_##name(__VA_ARGS__) __asm__(#name); \
	long interposed_##name(__VA_ARGS__)
#define INTERPOSE_64(name, ...)                                                                    \
	long interposed_##name##64(__VA_ARGS__) __asm__(#name "64") __attribute__((alias(#name))); \
	INTERPOSE(name, __VA_ARGS__)

struct journal *journal;
struct quirks quirks;
void (*before_call)(void);

static struct {
	_Atomic bool armed;
	int fault;
	unsigned int calls, run;
	size_t n;
	_Atomic size_t seen;
} plan;
static char test_folder[PATH_MAX];
static struct lt_context *shared_context;

static void run_hook(void)
{
	if (before_call)
		before_call();
}

static void note_path(char *out, const char *path)
{
	char *end = out + sizeof(journal->events->path) - 1, *at = out;

	if (!strncmp(path, test_folder, strlen(test_folder)))
		path += strlen(test_folder);
	for (; *path && at < end; path++)
		if (*path != '/' || (at > out && path[1] && path[1] != '/'))
			*at++ = *path;
	*at = 0;
}

/* Returns the call's entry in the journal, or NULL if none is kept. */
static struct event *begin(enum call call, const char *path, const char *from)
{
	struct event *e;
	size_t index;

	run_hook();
	if (!plan.armed)
		return NULL;
	index = journal->count++;
	if (index >= ARRAY_SIZE(journal->events))
		abort();
	e = &journal->events[index];
	*e = (struct event){ .call = call, .run = plan.run };
	note_path(e->path, path);
	note_path(e->from, from);
	if (!(call & plan.calls) || plan.seen++ != plan.n)
		return e;
	journal->hit = e;
	if (plan.fault == KILL)
		raise(SIGKILL);
	e->refused = plan.fault > 0;
	return e;
}

static struct event *begin_on(enum call call, int fd)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (plan.armed && readlink(link, path, sizeof(path) - 1) < 0)
		abort();
	return begin(call, path, "");
}

static long refuse(int code)
{
	errno = code;
	return -1;
}

static long quirk(int code)
{
	journal->quirks_shown++;
	return refuse(code);
}

static long end(struct event *e, long result)
{
	if (e)
		e->done = result >= 0;
	if (e && e == journal->hit && plan.fault == KILL_MIDWAY)
		raise(SIGKILL);
	return result;
}

#define PASS(e, call) ((e) && (e)->refused ? refuse(plan.fault) : end(e, call))

INTERPOSE_64(open, const char *path, int flags, ...)
{
	struct event *e;
	va_list args;
	int mode;

	if (!(flags & O_CREAT)) {
		run_hook();
		return openat(AT_FDCWD, path, flags);
	}
	va_start(args, flags);
	mode = va_arg(args, int);
	va_end(args);
	e = begin(CREATE, path, "");
	return PASS(e, openat(AT_FDCWD, path, flags, mode));
}

/* Cuts *@len as the fault or quirk has it, and returns whether the write is to be interrupted. */
static bool shorten_write(const struct event *e, size_t *len)
{
	static _Thread_local bool interrupted;

	if (!e || e->refused || (!quirks.short_writes && e != journal->hit))
		return false;
	if (quirks.short_writes && (interrupted = !interrupted))
		return true;
	if (*len > 8 * KiB)
		*len = *len / 2 & ~(4 * KiB - 1);
	else if (*len > 200 || e == journal->hit)
		*len /= 2;
	return false;
}

INTERPOSE_64(pwrite, int fd, const void *data, size_t len, off_t offset)
{
	struct event *e = begin_on(WRITE, fd);

	if (e && !e->refused && fcntl(fd, F_GETFL) & O_DIRECT) {
		journal->direct_writes++;
		if (quirks.no_direct)
			return quirk(EINVAL);
	}
	if (e)
		e->at_start = !offset;
	/* Neither a kill nor a disk tears a write that is within one sector. */
	if ((e && offset % 512 + len > 512) || quirks.short_writes)
		if (shorten_write(e, &len))
			return quirk(EINTR);
	return PASS(e, pwritev(fd, &(struct iovec){ (void *)data, len }, 1, offset));
}

INTERPOSE_64(sendfile, int to, int from, off_t *offset, size_t len)
{
	struct event *e = begin_on(COPY, to);

	if (e && (quirks.short_writes || e == journal->hit))
		len = 2 * KiB;
	if (shorten_write(e, &len))
		return quirk(EINTR);
	return PASS(e, syscall(SYS_sendfile, to, from, offset, len));
}

INTERPOSE_64(fallocate, int fd, int mode, off_t offset, off_t len)
{
	struct event *e = begin_on(ALLOCATE, fd);

	return PASS(e, syscall(SYS_fallocate, fd, mode, offset, len));
}

INTERPOSE_64(ftruncate, int fd, off_t len)
{
	struct event *e = begin_on(TRUNCATE, fd);

	return PASS(e, syscall(SYS_ftruncate, fd, len));
}

INTERPOSE(fsync, int fd)
{
	struct event *e = begin_on(SYNC, fd);

	return PASS(e, 0);
}

INTERPOSE(fdatasync, int fd)
{
	return interposed_fsync(fd);
}

/* The descriptor goes even if this fails. */
INTERPOSE(close, int fd)
{
	bool written = plan.armed && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY;
	struct event *e = written ? begin_on(CLOSE, fd) : NULL;
	long result = syscall(SYS_close, fd);

	return PASS(e, result);
}

INTERPOSE(rename, const char *from, const char *to)
{
	struct event *e = begin(RENAME, to, from);

	return PASS(e, renameat(AT_FDCWD, from, AT_FDCWD, to));
}

INTERPOSE(link, const char *from, const char *to)
{
	struct event *e;

	if (plan.armed && quirks.no_links)
		return quirk(EPERM);
	e = begin(LINK, to, from);
	return PASS(e, linkat(AT_FDCWD, from, AT_FDCWD, to, 0));
}

INTERPOSE(mkdir, const char *path, mode_t mode)
{
	struct event *e = begin(MKDIR, path, "");

	return PASS(e, mkdirat(AT_FDCWD, path, mode));
}

INTERPOSE(unlink, const char *path)
{
	struct event *e = begin(REMOVE, path, "");

	return PASS(e, unlinkat(AT_FDCWD, path, 0));
}

INTERPOSE(rmdir, const char *path)
{
	struct event *e = begin(REMOVE, path, "");

	return PASS(e, unlinkat(AT_FDCWD, path, AT_REMOVEDIR));
}

INTERPOSE(remove, const char *path)
{
	struct event *e = begin(REMOVE, path, "");

	return PASS(e, unlinkat(AT_FDCWD, path, 0) ? unlinkat(AT_FDCWD, path, AT_REMOVEDIR) : 0);
}

INTERPOSE(access, const char *path, int mode)
{
	run_hook();
	return faccessat(AT_FDCWD, path, mode, 0);
}

#if __GLIBC_PREREQ(2, 33)
INTERPOSE_64(stat, const char *path, struct stat *st)
#else /* where stat() is an inline call of this */
INTERPOSE_64(__xstat, int version, const char *path, struct stat *st)
#endif
{
	run_hook();
	return fstatat(AT_FDCWD, path, st, 0);
}

struct lt_context *context(void)
{
	struct lt_context_opts opts = {
		.size = sizeof(opts), .engine = LT_ENGINE_THREADS, .threads = 1, .io_depth = 1
	};

	if (!shared_context && lt_context_new(&shared_context, &opts, NULL))
		abort();
	return shared_context;
}

void drop_context(void)
{
	lt_context_unref(shared_context);
	shared_context = NULL;
}

void clear_journal(void)
{
	if (!journal)
		journal = mmap(NULL, sizeof(*journal), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (journal == MAP_FAILED || !getcwd(test_folder, sizeof(test_folder)))
		abort();
	journal->count = 0;
	journal->hit = NULL;
}

static int run_armed(int (*fn)(void))
{
	int ret;

	plan.seen = 0;
	plan.armed = true;
	ret = fn();
	plan.armed = false;
	return ret;
}

int attempt(int (*fn)(void), int fault, unsigned int calls, size_t n)
{
	int status;
	pid_t child;

	plan.fault = fault;
	plan.calls = calls;
	plan.n = n;
	plan.run++;
	journal->hit = NULL;
	err = (struct lt_error){ 0 };
	if (fault > 0)
		return run_armed(fn);
	drop_context();
	child = fork();
	if (!child)
		_exit(-run_armed(fn));
	ENSURE(child > 0 && waitpid(child, &status, 0) == child);
	ENSURE(journal->hit ? WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL :
			      WIFEXITED(status));
	return journal->hit ? -EINTR : -WEXITSTATUS(status);
}

int record(int (*fn)(void))
{
	plan.calls = 0;
	plan.run++;
	return run_armed(fn);
}

const char *fault_text(void)
{
	static const char *const names[] = { "create", "allocate", "write",   "copy",
					     "sync",   "close",	   "rename",  "link",
					     "remove", "mkdir",	   "truncate" };
	static char text[256];

	if (!journal || !journal->hit)
		return "with no fault";
	snprintf(text, sizeof(text), "after %s at call %zu, %s %s",
		 plan.fault > 0 ? strerror(plan.fault) : "a kill", plan.n,
		 names[__builtin_ctz(journal->hit->call)], journal->hit->path);
	return text;
}
