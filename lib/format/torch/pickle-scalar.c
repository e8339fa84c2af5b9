// SPDX-License-Identifier: MIT
/* The opcodes whose values need no memory: None, bools and numbers. */
#include "format/torch/pickle-opcodes.h"
#include "format/torch/pickle.h"

/* Two's complement, from the lowest byte up. */
static struct lt_py read_long(struct lt_cursor *cursor, uint64_t len)
{
	unsigned int size = lt_min(len, 8), spare = 64 - 8 * size;
	struct lt_py value = { .kind = len <= 8 ? LT_PY_INT : LT_PY_OTHER };

	if (len)
		value.integer = (int64_t)(lt_cursor_number(cursor, size) << spare) >> spare;
	if (len != 9)
		lt_cursor_skip(cursor, len - size);
	else if (!lt_cursor_number(cursor, 1))
		value.kind = value.integer < 0 ? LT_PY_UINT : LT_PY_INT;
	return value;
}

bool lt_pickle_scalar(struct lt_py *out, struct lt_cursor *cursor, uint8_t op, uint64_t n)
{
	switch (op) {
	case NONE:
		*out = (struct lt_py){ .kind = LT_PY_NONE };
		return true;
	case NEWTRUE:
	case NEWFALSE:
		*out = (struct lt_py){ .kind = LT_PY_BOOL, .integer = op == NEWTRUE };
		return true;
	case BININT:
	case BININT1:
	case BININT2:
		*out = (struct lt_py){ .kind = LT_PY_INT, .integer = (int32_t)n };
		return true;
	case BINFLOAT: /* the one number that is big-endian */
		*out = (struct lt_py){ .kind = LT_PY_FLOAT,
				       .integer = (int64_t)__builtin_bswap64(n) };
		return true;
	case LONG1:
	case LONG4:
		*out = read_long(cursor, n);
		return true;
	case EXT1:
	case EXT2:
	case EXT4:
		*out = (struct lt_py){ .kind = LT_PY_OTHER };
		return true;
	default:
		return false;
	}
}
