// SPDX-License-Identifier: MIT
/* Deflate by ISA-L, and zstd. */
#include "io/codec/codec.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"

static void advance(struct lt_codec_buffers *io, size_t in, size_t out)
{
	io->in += in;
	io->in_left -= in;
	io->out += out;
	io->out_left -= out;
}

static void *deflate_new(void)
{
	struct inflate_state *state = malloc(sizeof(*state));

	if (state)
		isal_inflate_init(state);
	return state;
}

static int deflate_step(void *opaque, struct lt_codec_buffers *io, struct lt_error *err)
{
	struct inflate_state *state = opaque;

	state->next_in = (uint8_t *)io->in;
	state->avail_in = (uint32_t)io->in_left;
	state->next_out = (uint8_t *)io->out;
	state->avail_out = (uint32_t)io->out_left;
	if (isal_inflate(state) != ISAL_DECOMP_OK)
		return lt_fail(err, -EBADMSG, "corrupt deflate data");
	advance(io, io->in_left - state->avail_in, io->out_left - state->avail_out);
	io->ended = state->block_state == ISAL_BLOCK_FINISH;
	return 0;
}

const struct lt_codec lt_deflate = { "deflate", 1032, deflate_new, free, deflate_step };

static void *zstd_new(void)
{
	return ZSTD_createDCtx();
}

static void zstd_free(void *state)
{
	ZSTD_freeDCtx(state);
}

static int zstd_step(void *state, struct lt_codec_buffers *io, struct lt_error *err)
{
	ZSTD_inBuffer in = { io->in, io->in_left, 0 };
	ZSTD_outBuffer out = { io->out, io->out_left, 0 };
	size_t hint = ZSTD_decompressStream(state, &out, &in);

	if (ZSTD_getErrorCode(hint) == ZSTD_error_memory_allocation)
		return lt_fail_nomem(err);
	if (ZSTD_getErrorCode(hint) == ZSTD_error_frameParameter_windowTooLarge)
		return lt_fail(
			err, -E2BIG,
			"the zstd window is over the limit of 128 MiB; decompress it first, with 'zstd -d --long=31'");
	if (ZSTD_isError(hint))
		return lt_fail(err, -EBADMSG, "corrupt zstd data: %s", ZSTD_getErrorName(hint));
	advance(io, in.pos, out.pos);
	/* Between frames, an idle step asks for the next frame's header. */
	if (in.pos || out.pos)
		io->ended = !hint;
	return 0;
}

/* Four bytes can stand for a block of 128 KiB. */
const struct lt_codec lt_zstd = { "zstd", 32768, zstd_new, zstd_free, zstd_step };
