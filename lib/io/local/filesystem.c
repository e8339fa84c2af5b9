// SPDX-License-Identifier: MIT
/* The filesystems that are known, by the type that statfs() gives. */
#include "io/local/filesystem.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/util.h"

#define FUSE 0x65735546

/* linux/magic.h lacks those that are not in the kernel's tree, and old ones lack more. */
static const struct {
	uint32_t type;
	unsigned int traits;
} filesystems[] = {
	{ 0xef53, LT_FS_LOCAL }, /* ext4 */
	{ 0x58465342, LT_FS_LOCAL }, /* XFS */
	{ 0x9123683e, LT_FS_LOCAL }, /* Btrfs */
	{ 0xf2f52010, LT_FS_LOCAL }, /* F2FS */
	{ 0x2fc12fc1, LT_FS_LOCAL }, /* ZFS */
	{ 0x794c7630, LT_FS_LOCAL }, /* overlayfs */
	{ 0x01021994, LT_FS_LOCAL | LT_FS_MEMORY }, /* tmpfs */
	{ 0x4d44, LT_FS_RENUMBERS }, /* FAT */
	{ 0x2011bab0, LT_FS_RENUMBERS }, /* exFAT */
	{ 0x6969, LT_FS_SERVED }, /* NFS */
	{ 0x0bd00bd0, LT_FS_SERVED }, /* Lustre */
	{ 0x47504653, LT_FS_SERVED }, /* GPFS */
	{ 0x19830326, LT_FS_SERVED }, /* BeeGFS */
	{ 0x00c36400, LT_FS_SERVED }, /* CephFS */
	{ 0xaad7aaea, LT_FS_SERVED }, /* PanFS */
	{ 0xff534d42, LT_FS_SERVED | LT_FS_RENUMBERS }, /* CIFS */
	{ 0xfe534d42, LT_FS_SERVED | LT_FS_RENUMBERS }, /* SMB2 */
	{ 0x01021997, LT_FS_SERVED | LT_FS_RENUMBERS }, /* 9p, and gVisor's mounts */
	{ FUSE, LT_FS_SERVED | LT_FS_RENUMBERS | LT_FS_IN_ORDER },
};

static unsigned int traits_of(const struct statfs *fs)
{
	for (size_t i = 0; i < ARRAY_SIZE(filesystems); i++)
		if ((uint32_t)fs->f_type == filesystems[i].type)
			return filesystems[i].traits;
	return 0;
}

/* Only the table of mounts tells one FUSE daemon from another, by its type or its source. */
static bool streams(int fd)
{
	struct stat st;
	FILE *table = fstat(fd, &st) ? NULL : fopen("/proc/self/mountinfo", "re");
	char *line = NULL, device[32];
	bool found = false;
	size_t size = 0;

	if (!table)
		return false;
	snprintf(device, sizeof(device), " %u:%u ", major(st.st_dev), minor(st.st_dev));
	while (!found && getline(&line, &size, table) > 0)
		found = strstr(line, device) &&
			(strstr(line, " - fuse.rclone ") || strstr(line, " - fuse mountpoint-s3 "));
	free(line);
	fclose(table);
	return found;
}

unsigned int lt_filesystem_of(int fd)
{
	struct statfs fs;

	if (fstatfs(fd, &fs))
		return 0;
	return traits_of(&fs) | (fs.f_type == FUSE && streams(fd) ? LT_FS_STREAMS : 0);
}

unsigned int lt_filesystem_at(const char *path)
{
	struct statfs fs;

	return statfs(path, &fs) ? 0 : traits_of(&fs);
}
