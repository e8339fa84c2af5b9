// SPDX-License-Identifier: MIT
/* The extended attribute that records which local file a checksum file was made for. */
#include <sys/stat.h>
#include <sys/xattr.h>

#include "io/scheme.h"
#include "io/sums/replaced.h"

#define NOTE_NAME "user.ltsum"

/* A copy of the checksum file may have the note too, but has another inode. */
struct note {
	uint64_t digest, mtime, inode, own_inode;
};

void lt_sums_note(const char *sums_path, const struct lt_sums *sums, const char *path)
{
	struct stat file, own;
	struct note note;

	if (stat(path, &file) || stat(sums_path, &own))
		return;
	note = (struct note){ lt_sums_digest(sums), (uint64_t)lt_nanoseconds(file.st_mtim),
			      file.st_ino, own.st_ino };
	setxattr(sums_path, NOTE_NAME, &note, sizeof(note), 0);
}

enum lt_history lt_sums_history(const char *sums_path, const struct lt_sums *sums,
				const struct lt_source *file)
{
	struct note note;
	struct stat own;

	if (lt_scheme_of(sums_path) != &lt_scheme_local ||
	    getxattr(sums_path, NOTE_NAME, &note, sizeof(note)) != sizeof(note) ||
	    note.digest != lt_sums_digest(sums))
		return LT_HISTORY_UNKNOWN;
	if (note.mtime == (uint64_t)file->facts.modified)
		return LT_SAME_TIME;
	if (note.inode != file->facts.inode && !stat(sums_path, &own) &&
	    note.own_inode == own.st_ino)
		return LT_OTHER_INODE;
	return LT_HISTORY_UNKNOWN;
}
