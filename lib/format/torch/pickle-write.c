// SPDX-License-Identifier: MIT
/* The pickle of one tensor, as torch.load() takes it with weights_only. */
#include "base/error.h"
#include "format/torch/pickle-opcodes.h"
#include "format/torch/torch.h"
#include "format/write.h"

int lt_torch_check(const struct lt_tensor *t, struct lt_error *err)
{
	if (!lt_torch_dtype_name(t->dtype))
		return lt_fail(err, -ENOTSUP, "PyTorch has no %s; cast it",
			       lt_dtype_name(t->dtype));
	if (t->dtype == LT_F4 && (!t->rank || t->shape[t->rank - 1] % 2))
		return lt_fail(err, -ENOTSUP, "PyTorch keeps F4 in pairs, and its rows are odd");
	return 0;
}

static void write_text(FILE *out, const char *text)
{
	fputc(BINUNICODE, out);
	lt_write_le(out, strlen(text), 4);
	fputs(text, out);
}

static void write_global(FILE *out, const char *module, const char *name)
{
	fprintf(out, "%c%s\n%s\n", GLOBAL, module, name);
}

static void write_number(FILE *out, uint64_t value)
{
	bool small = value <= INT32_MAX;

	fputc(small ? BININT : LONG1, out);
	if (!small)
		fputc(8, out);
	lt_write_le(out, value, small ? 4 : 8);
}

static void write_tuple(FILE *out, const uint64_t *values, uint32_t count)
{
	fputc(MARK, out);
	for (uint32_t i = 0; i < count; i++)
		write_number(out, values[i]);
	fputc(TUPLE, out);
}

static void write_storage(FILE *out, uint64_t nbytes)
{
	fputc(MARK, out);
	write_text(out, "storage");
	write_global(out, "torch.storage", "UntypedStorage");
	write_text(out, LT_TORCH_ONLY_KEY);
	write_text(out, "cpu");
	write_number(out, nbytes);
	fputc(TUPLE, out);
	fputc(BINPERSID, out);
}

void lt_torch_pickle(FILE *out, const struct lt_tensor *t)
{
	uint64_t shape[LT_RANK_MAX], strides[LT_RANK_MAX], stride = 1;

	for (uint32_t i = t->rank; i--;) {
		shape[i] = (uint64_t)t->shape[i] / (t->dtype == LT_F4 && i + 1 == t->rank ? 2 : 1);
		strides[i] = t->nbytes ? stride : 1;
		stride *= shape[i];
	}
	fputc(PROTO, out);
	fputc(2, out);
	write_global(out, "torch._utils", "_rebuild_tensor_v3");
	fputc(MARK, out);
	write_storage(out, t->nbytes);
	write_number(out, 0); /* its offset in that */
	write_tuple(out, shape, t->rank);
	write_tuple(out, strides, t->rank);
	fputc(NEWFALSE, out); /* requires_grad */
	write_global(out, "collections", "OrderedDict"); /* of backward hooks */
	fputc(EMPTY_TUPLE, out);
	fputc(REDUCE, out);
	write_global(out, "torch", lt_torch_dtype_name(t->dtype));
	fputc(TUPLE, out);
	fputc(REDUCE, out);
	fputc(STOP, out);
}
