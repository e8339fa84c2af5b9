// SPDX-License-Identifier: MIT
/*
 * Getting a workdir: its hidden folder, and the lock in that.
 *
 * Whoever may write beside the path may also use and clear its hidden folder. A sticky folder such
 * as /tmp does not allow that. A user who finds another's hidden folder in the way therefore waits
 * for its lock, and then works in a private one, where readers do not look for checksums. So does
 * the writer of a name that is too long to have a hidden folder.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/error.h"
#include "base/thread-id.h"
#include "io/local/filesystem.h"
#include "io/local/write/permissions.h"
#include "io/local/write/workdir.h"
#include "io/open.h"

/* flock() has no timeout, so a wait that can be given up asks again and again. */
#define FIRST_PAUSE_US 250
#define LONGEST_PAUSE_US 8000
/* A lock is its maker's alone for a moment. After this many long pauses, that writer has died. */
#define DENIALS_MAX 125

enum { TRY_AGAIN, LOCKED, FOREIGN };

/* The workdirs that are locked until some caller's thread acts. */
static LIST_HEAD(, lt_workdir) dependent;
static pthread_mutex_t dependent_lock = PTHREAD_MUTEX_INITIALIZER;

static int check_not_own(int fd, struct lt_error *err)
{
	struct stat wanted, held;
	pid_t self = lt_thread_id();
	bool own = false;

	lt_lock(&dependent_lock);
	for (struct lt_workdir *d = LIST_FIRST(&dependent); d && !own; d = LIST_NEXT(d, link))
		own = (d->callers->first == self || d->callers->latest == self) && d->lock.open &&
		      !fstat(fd, &wanted) && !fstat(d->lock.fd, &held) &&
		      held.st_dev == wanted.st_dev && held.st_ino == wanted.st_ino;
	lt_unlock(&dependent_lock);
	if (own)
		return lt_fail(
			err, -EBUSY,
			"this thread has another writer of it open; commit or abort that first");
	return 0;
}

void lt_workdir_unlist(struct lt_workdir *dir)
{
	if (!dir->callers)
		return;
	lt_lock(&dependent_lock);
	LIST_REMOVE(dir, link);
	lt_unlock(&dependent_lock);
}

static int pause_for(struct lt_workdir *dir, useconds_t us, struct lt_error *err)
{
	int ret = lt_waiting_poll(dir->waiting, err);

	if (!ret)
		usleep(us);
	return ret;
}

/* Returns LOCKED, TRY_AGAIN if its last holder removed it meanwhile, or an error. */
static int hold(struct lt_workdir *dir, struct lt_lock_fd *lock, const char *path,
		struct lt_error *err)
{
	useconds_t pause = FIRST_PAUSE_US;
	struct stat held, named;
	int ret = check_not_own(lock->fd, err);

	while (!ret && flock(lock->fd, LOCK_EX | (dir->waiting.fn ? LOCK_NB : 0))) {
		/* Some cluster filesystems have no locks. There, writers must take turns. */
		if (errno != EWOULDBLOCK && errno != EINTR)
			break;
		ret = pause_for(dir, pause, err);
		pause = (useconds_t)lt_min(2 * (uint64_t)pause, LONGEST_PAUSE_US);
	}
	if (!ret && !fstat(lock->fd, &held) && !stat(path, &named))
		ret = held.st_ino == named.st_ino ? LOCKED : TRY_AGAIN;
	else if (!ret && errno != ENOENT && errno != ESTALE && errno != EACCES)
		ret = lt_fail_sys(err, lt_errno(), "cannot stat %s", path);
	if (ret != LOCKED)
		lt_lock_fd_close(lock);
	return ret;
}

/*
 * rclone stores a file that was never written only after its last close has returned, which would
 * bring back a lock that we have removed. It stores one that has a byte within any close.
 */
static void store_now(int fd)
{
	if (lt_filesystem_of(fd) & LT_FS_IN_ORDER && write(fd, "\n", 1) == 1)
		close(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

/* NFS locks only what is open for writing. Other filesystems take a reader's lock too. */
static int open_lock(struct lt_workdir *dir, const char *path, const struct stat *parent)
{
	int ret = lt_lock_fd_open(&dir->lock, path, O_RDWR | O_CREAT | O_EXCL);

	if (!ret && lt_folder_is_shared(parent))
		lt_copy_permissions(dir->lock.fd, dir->folder, parent, 0666);
	if (!ret)
		store_now(dir->lock.fd);
	if (ret != -EEXIST)
		return ret;
	ret = lt_lock_fd_open(&dir->lock, path, O_RDWR | O_NOFOLLOW);
	if (ret != -EACCES)
		return ret;
	return lt_lock_fd_open(&dir->lock, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
}

static bool is_usable(const char *hidden, const struct stat *st, const struct stat *parent)
{
	return st->st_uid == geteuid() ||
	       (!(parent->st_mode & S_ISVTX) &&
		!faccessat(AT_FDCWD, hidden, R_OK | W_OK | X_OK, AT_EACCESS));
}

static int try_lock(struct lt_workdir *dir, const struct stat *parent, bool make,
		    unsigned int *denials, struct lt_error *err)
{
	const char *lock = LT_IN_WORKDIR(dir, "lock");
	int ret = make ? lt_make_subfolder(dir->hidden, dir->folder, parent) : -EEXIST;
	struct stat st;

	if (ret && ret != -EEXIST)
		return lt_fail_sys(err, ret, "cannot write in its folder");
	if (ret && !lstat(dir->hidden, &st)) {
		if (!S_ISDIR(st.st_mode))
			return lt_fail(err, -EEXIST, "%s is in the way; remove it", dir->hidden);
		/* One that is empty may not have been given its permissions yet. */
		if (!is_usable(dir->hidden, &st, parent))
			return rmdir(dir->hidden) && errno != ENOENT ? FOREIGN : TRY_AGAIN;
	}
	ret = open_lock(dir, lock, parent);
	if (ret != -EACCES)
		*denials = 0;
	if (!ret)
		return hold(dir, &dir->lock, lock, err);
	if (ret == -ENOENT)
		return TRY_AGAIN;
	if (ret == -EACCES && ++*denials < DENIALS_MAX)
		return pause_for(dir, LONGEST_PAUSE_US, err);
	if (ret == -EACCES && !unlink(lock)) {
		*denials = 0;
		return TRY_AGAIN;
	}
	rmdir(dir->hidden);
	return lt_fail_sys(err, ret, "cannot open %s", lock);
}

/* Returns FOREIGN once no writer is at work in there, TRY_AGAIN, or an error. */
static int wait_for_owner(struct lt_workdir *dir, const struct stat *parent, unsigned int *denials,
			  struct lt_error *err)
{
	const char *lock = LT_IN_WORKDIR(dir, "lock");
	int ret;

	if (lt_lock_fd_open(&dir->foreign_lock, lock, O_RDONLY | O_NOFOLLOW | O_NONBLOCK)) {
		/* In a sticky folder, the two users cannot replace each other's files anyway. */
		if (!(parent->st_mode & S_ISVTX) && ++*denials < DENIALS_MAX)
			return pause_for(dir, LONGEST_PAUSE_US, err);
		return access(dir->hidden, F_OK) ? TRY_AGAIN : FOREIGN;
	}
	ret = hold(dir, &dir->foreign_lock, lock, err);
	return ret == LOCKED ? FOREIGN : ret;
}

static bool is_too_long(const struct lt_workdir *dir)
{
	return strlen(lt_path_name(dir->target)) + strlen("." LT_STAGE_ENDING) > NAME_MAX;
}

static int name_hidden(struct lt_workdir *dir, const char *mark, struct lt_error *err)
{
	const char *name = lt_path_name(dir->target);
	uint64_t hash = lt_checksum(name, strlen(name));

	free(dir->hidden);
	dir->hidden = lt_path_join(
		lt_cstr(dir->folder),
		is_too_long(dir) ? LT_PATH(".%016" PRIx64 "%s" LT_STAGE_ENDING, hash, mark) :
				   LT_PATH(".%s%s" LT_STAGE_ENDING, name, mark));
	return dir->hidden ? 0 : lt_fail_nomem(err);
}

static int go_private(struct lt_workdir *dir, struct lt_error *err)
{
	struct lt_source *pending = NULL;

	/* Readers would hold those checksums against the new content. */
	if (!dir->is_private && lt_sums_pending(&pending, dir->ctx, dir->target, NULL) <= 0) {
		dir->is_private = true;
		return name_hidden(dir, LT_PATH(LT_PRIVATE_MARK "%ju", (uintmax_t)geteuid()), err);
	}
	lt_source_unref(pending);
	return lt_fail(
		err, -EACCES,
		"%s is another user's, and may not be changed; have them remove it, or choose another name",
		dir->hidden);
}

int lt_workdir_lock(struct lt_workdir *dir, struct lt_error *err)
{
	unsigned int denials = 0;
	struct stat parent;
	int ret;

	if (stat(dir->folder, &parent))
		return lt_fail_sys(err, lt_errno(), "cannot find its folder");
	ret = is_too_long(dir) ? go_private(dir, err) : name_hidden(dir, "", err);
	while (ret == TRY_AGAIN) {
		ret = try_lock(dir, &parent, true, &denials, err);
		if (ret == FOREIGN && !dir->is_private)
			ret = wait_for_owner(dir, &parent, &denials, err);
		if (ret == FOREIGN)
			ret = go_private(dir, err);
	}
	if (ret == LOCKED && dir->callers) {
		lt_lock(&dependent_lock);
		LIST_INSERT_HEAD(&dependent, dir, link);
		lt_unlock(&dependent_lock);
	}
	return ret < 0 ? ret : 0;
}

static int give_up(void *arg, struct lt_error *err)
{
	return -EBUSY;
}

bool lt_workdir_lock_if_idle(struct lt_workdir *dir, const struct stat *parent)
{
	unsigned int denials = 0;

	dir->waiting = (struct lt_waiting){ .fn = give_up };
	return try_lock(dir, parent, false, &denials, NULL) == LOCKED;
}
