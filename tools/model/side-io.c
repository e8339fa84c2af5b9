// SPDX-License-Identifier: MIT
/* A URL is read through the library, as a raw file of bytes. */
#include "model/side-io.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util.h"

char *path_in(const struct model *model, const char *folder, const char *name)
{
	char *shown = redacted(model ? model->path : ""), *path;
	const char *start = strstr(folder, "://"), *place = strstr(shown, "://");
	const char *given = model && start && place ? strstr(model->path, place + 3) : NULL;

	path = given ? format("%.*s%s/%s%s", (int)(given - model->path), model->path, start + 3,
			      name, given + strlen(place + 3)) :
		       format("%s/%s", folder, name);
	free(shown);
	return path;
}

int fail_with_errno(const char *path, const char *action, struct lt_error *err)
{
	return fail(err, -errno, path, NULL, "the weights are saved, but this cannot be %s: %s",
		    action, strerror(errno));
}

static const struct lt_file_opts as_bytes = {
	.size = sizeof(as_bytes),
	.raw = &(const struct lt_layout){ .size = sizeof(struct lt_layout),
					  .dtype = LT_U8,
					  .rank = 1,
					  .shape = (const int64_t[]){ -1 } },
	.flags = LT_FILE_NO_VERIFY,
};

static int open_url(struct lt_tensor **out, const char *url, struct lt_error *err)
{
	struct lt_file *file;
	int ret = lt_file_open(&file, url, &as_bytes, err);

	if (ret)
		return ret;
	ret = lt_file_tensor_at(out, file, 0, err);
	lt_file_unref(file);
	return ret;
}

static int download(char **text, size_t *size, const char *url, struct lt_error *err)
{
	struct lt_tensor *lazy = NULL, *loaded = NULL;
	int ret = open_url(&lazy, url, err);
	void *data;

	if (!ret && (*size = lt_tensor_nbytes(lazy)) > SIZE_LIMIT) {
		errno = EFBIG;
		ret = fail_with_errno(url, "read", err);
	}
	if (!ret)
		ret = lt_tensor_load(&loaded, lazy, NULL, err);
	if (!ret)
		ret = lt_tensor_data(&data, loaded, err);
	if (!ret)
		*text = new_array(*size, 1);
	if (!ret && *size)
		memcpy(*text, data, *size);
	lt_tensor_unref(loaded);
	lt_tensor_unref(lazy);
	return ret;
}

bool is_absent(int code)
{
	return code == -ENOENT || code == -EACCES;
}

int read_file(char **text, size_t *size, const char *path, struct lt_error *err)
{
	struct stat st = { 0 };
	FILE *in;
	int ret;

	if (has_scheme(path))
		return download(text, size, path, err);
	in = fopen(path, "re");
	ret = in && !fstat(fileno(in), &st) ? 0 : fail_with_errno(path, "read", err);
	if (!ret && st.st_size > SIZE_LIMIT) {
		errno = EFBIG;
		ret = fail_with_errno(path, "read", err);
	}
	if (!ret) {
		*text = new_array((size_t)st.st_size, 1);
		*size = fread(*text, 1, (size_t)st.st_size, in);
		ret = ferror(in) ? fail_with_errno(path, "read", err) : 0;
	}
	if (in)
		fclose(in);
	return ret;
}

int replace_file(const char *folder, const char *name, const char *text, size_t size,
		 struct lt_error *err)
{
	char *path = format("%s/%s", folder, name);
	char *temporary = format("%s/.%s.%d", folder, name, getpid());
	FILE *out = fopen(temporary, "wxe");
	bool written =
		out && fwrite(text, 1, size, out) == size && !fflush(out) && !fsync(fileno(out));
	int ret = written && !rename(temporary, path) ? 0 : fail_with_errno(path, "written", err);

	if (out)
		fclose(out);
	if (out && ret)
		unlink(temporary);
	free(temporary);
	free(path);
	return ret;
}

bool has_file(const struct model *model, const char *folder, const char *name)
{
	char *path = path_in(model, folder, name);
	struct lt_tensor *remote = NULL;
	bool found =
		has_scheme(path) ? !is_absent(open_url(&remote, path, NULL)) : !access(path, F_OK);

	lt_tensor_unref(remote);
	free(path);
	return found;
}
