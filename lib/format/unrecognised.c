// SPDX-License-Identifier: MIT
/* Naming what people mistake for a tensor file. */
#include <strings.h>

#include "base/error.h"
#include "format/format.h"
#include "io/codec/ltz.h"

#define MAGIC(s)                 \
	{                        \
		s, sizeof(s) - 1 \
	}

/* How much of a text is quoted. A server's refusal fits. */
#define QUOTE_MAX 120

static const struct {
	struct lt_str magic;
	int code;
	const char *what;
} signatures[] = {
	{ MAGIC("version https://git-lfs"), -ENOEXEC,
	  "a Git LFS pointer, not the file itself; run 'git lfs pull'" },
	{ MAGIC("<?xml"), -ENOEXEC,
	  "an XML web page, such as a server's error, not a tensor file; download it again" },
	{ MAGIC("{"), -ENOEXEC,
	  "JSON text, not a tensor file; a shard index opens only by its path" },
	{ MAGIC("\xff\xfe"), -ENOEXEC,
	  "UTF-16 text, not a tensor file; a shard index must be saved as UTF-8" },
	{ MAGIC("\xfe\xff"), -ENOEXEC,
	  "UTF-16 text, not a tensor file; a shard index must be saved as UTF-8" },
	{ MAGIC("//"), -ENOEXEC,
	  "text that starts with a comment; a shard index must be plain JSON" },
	{ MAGIC("```"), -ENOEXEC,
	  "text that starts with a code fence; a shard index must be plain JSON" },
	{ MAGIC("\x89HDF"), -ENOTSUP,
	  "an HDF5 file, as Keras writes, which is not supported; read it with h5py or Keras, and save its arrays with np.savez or as safetensors" },
	{ MAGIC("PAR1"), -ENOTSUP,
	  "a Parquet file, which is not supported, as its values are encoded; convert it to Arrow with datasets.Dataset.from_parquet(PATH).save_to_disk(FOLDER)" },
	{ MAGIC("TNTIDX"), -ENOTSUP,
	  "the lazy or cached form of a fairseq or Megatron index; write the dataset with --dataset-impl mmap" },
	{ MAGIC("lmgg"), -ENOTSUP, "a GGML file from before GGUF; convert it to GGUF" },
	{ MAGIC("fmgg"), -ENOTSUP, "a GGML file from before GGUF; convert it to GGUF" },
	{ MAGIC("tjgg"), -ENOTSUP, "a GGML file from before GGUF; convert it to GGUF" },
	{ MAGIC("././@PaxHeader"), -ENOTSUP,
	  "a tar archive; unpack it, or if it is one of PyTorch's earliest checkpoints, save it again" },
	{ MAGIC("\x1f\x8b"), -ENOTSUP, "compressed by gzip; decompress it first" },
	{ MAGIC("\xfd\x37zXZ"), -ENOTSUP, "compressed by xz; decompress it first" },
	{ MAGIC("BZh"), -ENOTSUP, "compressed by bzip2; decompress it first" },
	{ MAGIC("\x28\xb5\x2f\xfd"), -ENOTSUP, "compressed twice; unpack it first" },
	{ MAGIC(LT_LTZ_MAGIC), -ENOTSUP, "compressed twice; unpack it first" },
	{ MAGIC("\x89LTSUM"), -ENOEXEC, "a checksum file; open the file that it lies beside" },
};

struct lt_str lt_skip_blank(struct lt_str text)
{
	size_t n = lt_str_starts(text, LT_BOM) ? strlen(LT_BOM) : 0;

	while (n < text.len && text.data[n] && strchr(" \t\r\n", text.data[n]))
		n++;
	return (struct lt_str){ text.data + n, text.len - n };
}

/* A map, whose first key is a short word. */
static bool is_msgpack(struct lt_str head)
{
	const uint8_t *p = (const uint8_t *)head.data;
	size_t at = p[0] == 0xde ? 3 : 1, end = at + 1 + (p[at] & 0x1f);

	if ((p[0] != 0xde && (p[0] <= 0x80 || p[0] > 0x8f)) || p[at] <= 0xa0 || p[at] > 0xbf ||
	    end >= head.len)
		return false;
	while (++at < end)
		if (p[at] < ' ' || p[at] > '~')
			return false;
	return true;
}

int lt_fail_extracted(struct lt_error *err)
{
	return lt_fail(
		err, -ENOTSUP,
		"a PyTorch checkpoint that has been extracted like an archive; open the file that it came from, whatever that is called, or zip the folder of data.pkl again: 'python -m zipfile -c model.pt FOLDER'");
}

/* Formats that a fixed string at the start does not tell. @head has 10 bytes at least. */
static const char *by_shape(const uint8_t *head)
{
	if (head[0] == 0x80 && head[1] >= 2 && head[1] <= 5)
		return "a Python pickle that torch.save did not write, which is not supported";
	if (!memcmp(head + 4, "TFL3", 4))
		return "a TensorFlow Lite model, which is not supported";
	return NULL;
}

static bool is_text(struct lt_str head)
{
	for (const char *c = head.data; c < head.data + head.len; c++)
		if ((uint8_t)*c < ' ' && *c != '\t' && *c != '\r' && *c != '\n')
			return false;
	return true;
}

int lt_fail_unrecognised(struct lt_str head, struct lt_error *err)
{
	struct lt_str text = lt_skip_blank(head);
	const char *what;
	size_t zeros = 0;

	if (!head.len)
		return lt_fail(err, -ENOEXEC, "the file is empty");
	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
		struct lt_str magic = signatures[i].magic;

		if (text.len >= magic.len && !strncasecmp(text.data, magic.data, magic.len))
			return lt_fail(err, signatures[i].code, "%s", signatures[i].what);
	}
	if (lt_str_starts(text, "<") && is_text(head))
		return lt_fail(
			err, -ENOEXEC,
			"an HTML web page, not a tensor file; download it again from the raw link");
	if (head.len < 10)
		return lt_fail(err, -ENOEXEC, "%zu bytes is too short for a tensor file", head.len);
	what = by_shape((const uint8_t *)head.data);
	if (what)
		return lt_fail(err, -ENOTSUP, "%s", what);
	if (is_msgpack(head))
		return lt_fail(
			err, -ENOTSUP,
			"a msgpack file, as Flax writes, which is not supported; read it with flax.serialization.msgpack_restore, and save its arrays as safetensors");
	while (zeros < head.len && !head.data[zeros])
		zeros++;
	if (zeros == head.len)
		return lt_fail(err, -ENOEXEC,
			       "the file starts with zeros, as an incomplete download does");
	head.len = is_text(head) ? lt_min(head.len, QUOTE_MAX) : 10;
	return lt_fail(
		err, -ENOEXEC,
		"not an npy, npz, safetensors, GGUF, PyTorch, ONNX or token file: it starts with '%s'",
		LT_SHOW(head));
}
