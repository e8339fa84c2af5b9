/* SPDX-License-Identifier: MIT */
/* The opcodes that pickles of protocols 1 to 5 use, by the names in Python's pickletools. */
#ifndef LT_FORMAT_PICKLE_OPCODES_H
#define LT_FORMAT_PICKLE_OPCODES_H

#include <stdint.h>

/* clang-format off */
enum opcode {
	MARK = '(', STOP = '.', POP = '0', POP_MARK = '1', DUP = '2', PROTO = 0x80, FRAME = 0x95,
	NONE = 'N', NEWTRUE = 0x88, NEWFALSE = 0x89, BINFLOAT = 'G',
	INT = 'I', LONG = 'L',
	BININT = 'J', BININT1 = 'K', BININT2 = 'M', LONG1 = 0x8a, LONG4 = 0x8b,
	SHORT_BINSTRING = 'U', BINSTRING = 'T',
	SHORT_BINUNICODE = 0x8c, BINUNICODE = 'X', BINUNICODE8 = 0x8d,
	SHORT_BINBYTES = 'C', BINBYTES = 'B', BINBYTES8 = 0x8e, BYTEARRAY8 = 0x96,
	EMPTY_TUPLE = ')', TUPLE = 't', TUPLE1 = 0x85, TUPLE2 = 0x86, TUPLE3 = 0x87,
	EMPTY_LIST = ']', APPEND = 'a', APPENDS = 'e',
	EMPTY_DICT = '}', SETITEM = 's', SETITEMS = 'u',
	EMPTY_SET = 0x8f, ADDITEMS = 0x90, FROZENSET = 0x91,
	BINPUT = 'q', LONG_BINPUT = 'r', MEMOIZE = 0x94, BINGET = 'h', LONG_BINGET = 'j',
	GLOBAL = 'c', STACK_GLOBAL = 0x93, EXT1 = 0x82, EXT2 = 0x83, EXT4 = 0x84,
	REDUCE = 'R', OBJ = 'o', NEWOBJ = 0x81, NEWOBJ_EX = 0x92, BUILD = 'b', BINPERSID = 'Q',
};

/* The bytes of the number that follows an opcode. */
static const uint8_t operand_size[256] = {
	[PROTO] = 1, [BININT1] = 1, [LONG1] = 1, [SHORT_BINSTRING] = 1, [SHORT_BINUNICODE] = 1,
	[SHORT_BINBYTES] = 1, [BINPUT] = 1, [BINGET] = 1, [EXT1] = 1,
	[BININT2] = 2, [EXT2] = 2,
	[BININT] = 4, [LONG4] = 4, [BINSTRING] = 4, [BINUNICODE] = 4, [BINBYTES] = 4,
	[LONG_BINPUT] = 4, [LONG_BINGET] = 4, [EXT4] = 4,
	[FRAME] = 8, [BINFLOAT] = 8, [BINUNICODE8] = 8, [BINBYTES8] = 8, [BYTEARRAY8] = 8,
};
/* clang-format on */

#endif
