// SPDX-License-Identifier: MIT
/* Copying groups, ACLs and modes. acl(5) has the rules that decide who gets which. */
#include "io/local/write/permissions.h"

#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"

#define POSIX_ACL "system.posix_acl_access"
#define NFS4_ACL "system.nfs4_acl"
#define ATTRIBUTE_MAX (64 * KiB)

struct acl {
	char *data; /* NULL if the file has none */
	size_t len;
};

/* Whether an error means that the filesystem does not do such a thing, or not for us. */
static bool is_refusal(int code)
{
	return code == ENOTSUP || code == ENOSYS || code == EPERM || code == EACCES ||
	       code == EINVAL;
}

static int read_acl(struct acl *acl, const char *path, const char *name)
{
	ssize_t len = getxattr(path, name, NULL, 0);

	*acl = (struct acl){ 0 };
	if (len <= 0)
		return !len || errno == ENODATA || is_refusal(errno) ? 0 : lt_errno();
	acl->data = malloc(ATTRIBUTE_MAX);
	if (!acl->data)
		return -ENOMEM;
	len = getxattr(path, name, acl->data, ATTRIBUTE_MAX);
	if (len < 0)
		return lt_errno();
	acl->len = (size_t)len;
	return 0;
}

static struct posix_acl_xattr_entry *entry_at(const struct acl *acl, size_t i)
{
	size_t size = sizeof(struct posix_acl_xattr_entry);
	size_t offset = sizeof(struct posix_acl_xattr_header) + i * size;

	return offset + size <= acl->len ? (void *)(acl->data + offset) : NULL;
}

/* The three bits of access that everybody has, the owner aside. */
static mode_t common_access(const struct acl *acl, mode_t mode)
{
	const struct posix_acl_xattr_entry *e;
	mode_t common = mode >> 3 & mode & 7;

	for (size_t i = 0; (e = entry_at(acl, i)); i++)
		if (le16toh(e->e_tag) != ACL_USER_OBJ)
			common &= le16toh(e->e_perm);
	return common;
}

/* Under another group, users move between the group's entry and the one for all others. */
static void narrow_acl(struct acl *acl, mode_t common)
{
	struct posix_acl_xattr_entry *e;

	for (size_t i = 0; (e = entry_at(acl, i)); i++)
		if (le16toh(e->e_tag) == ACL_GROUP_OBJ || le16toh(e->e_tag) == ACL_OTHER)
			e->e_perm = htole16((uint16_t)common);
}

/* The mode for a file that gets no ACL, where the old one had @acl. */
static int plain_mode(const struct acl *acl, mode_t mode, bool same_group)
{
	mode_t common = common_access(acl, mode);

	return (int)(same_group && !acl->data ? mode : (mode & ~077U) | common << 3 | common);
}

/* Older rclone fails so for any attribute of any file. A fault would spare one that is new. */
static bool lacks_attributes(int fd)
{
	return fgetxattr(fd, POSIX_ACL, NULL, 0) < 0 && errno == EIO;
}

/* Returns the mode to go with what has been set, or an error. */
static int set_acl(int fd, struct acl *acl, mode_t mode, bool same_group)
{
	mode_t common = common_access(acl, mode);

	if (acl->data) {
		if (!same_group)
			narrow_acl(acl, common);
		if (!fsetxattr(fd, POSIX_ACL, acl->data, acl->len, 0))
			return (int)(same_group ? mode : (mode & ~7U) | common);
		if (!is_refusal(errno))
			return lt_errno();
	}
	/* The folder's default ACL may have given the file one. */
	if (fremovexattr(fd, POSIX_ACL) && errno != ENODATA && !is_refusal(errno))
		return lt_errno();
	return plain_mode(acl, mode, same_group);
}

static int copy_nfs4_acl(int fd, const char *like)
{
	struct acl acl;
	int ret = read_acl(&acl, like, NFS4_ACL);

	if (!ret && acl.data && fsetxattr(fd, NFS4_ACL, acl.data, acl.len, 0) && !is_refusal(errno))
		ret = lt_errno();
	free(acl.data);
	return ret;
}

int lt_copy_permissions(int fd, const char *like, const struct stat *old, mode_t mask)
{
	struct stat new;
	struct acl acl;
	bool same_group, plain;
	int ret;

	if (fstat(fd, &new))
		return lt_errno();
	same_group = new.st_gid == old->st_gid || !fchown(fd, (uid_t)-1, old->st_gid);
	ret = read_acl(&acl, like, POSIX_ACL);
	plain = ret == -EIO && lacks_attributes(fd);
	if (plain)
		ret = plain_mode(&acl, old->st_mode, same_group);
	else if (!ret)
		ret = set_acl(fd, &acl, old->st_mode, same_group);
	free(acl.data);
	if (ret < 0)
		return ret;
	/* Where the mount decides modes, this fails and no harm is done. */
	fchmod(fd, (mode_t)ret & mask);
	ret = same_group && !plain && S_ISREG(old->st_mode) ? copy_nfs4_acl(fd, like) : 0;
	/* Last, as a file that has been given away may no longer be ours to change. */
	if (new.st_uid != old->st_uid)
		(void)!fchown(fd, old->st_uid, (gid_t)-1);
	return ret;
}

int lt_create_like(const char *path, const char *like, struct lt_error *err)
{
	struct stat old;
	bool inherits = like && !stat(like, &old) && S_ISREG(old.st_mode);
	int ret, fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			   inherits ? old.st_mode & 0600 : 0666);

	if (fd < 0)
		return lt_fail_sys(err, lt_errno(), "cannot create it");
	ret = inherits ? lt_copy_permissions(fd, like, &old, 0777) : 0;
	if (!ret)
		return fd;
	close(fd);
	return lt_fail_sys(err, ret, "cannot give it the permissions of %s", like);
}

bool lt_folder_is_shared(const struct stat *st)
{
	return !(st->st_mode & S_ISVTX) && (st->st_mode & 022 || st->st_uid != geteuid());
}

static int make_with_permissions(const char *path, const char *like, struct stat st)
{
	int ret, fd;

	st.st_mode |= 0700;
	if (mkdir(path, 0700))
		return lt_errno();
	fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	/* Another writer may already have cleared it away, and made its own. */
	if (fd < 0)
		return errno == ENOENT || errno == EACCES ? -EEXIST : lt_errno();
	ret = lt_copy_permissions(fd, like, &st, S_ISGID | 0777);
	close(fd);
	return ret;
}

int lt_make_subfolder(const char *path, const char *parent, const struct stat *st)
{
	/* A change of mode by someone outside its group would end the inheritance of that group. */
	bool loses_group = st->st_mode & S_ISGID && geteuid() && st->st_gid != getegid() &&
			   !group_member(st->st_gid);
	mode_t mode = (st->st_mode & (st->st_mode & S_ISVTX ? 0055 : 0077)) | 0700;
	int ret;

	if (!lt_folder_is_shared(st) || loses_group)
		return mkdir(path, mode) ? lt_errno() : 0;
	ret = make_with_permissions(path, parent, *st);
	if (ret && ret != -EEXIST)
		rmdir(path);
	return ret;
}

int lt_make_folder_like(const char *path, const char *like, struct lt_error *err)
{
	struct stat st;
	int ret = stat(like, &st) ? lt_errno() : make_with_permissions(path, like, st);

	return ret ? lt_fail_sys(err, ret, "cannot make a folder") : 0;
}
