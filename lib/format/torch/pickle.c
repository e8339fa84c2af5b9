// SPDX-License-Identifier: MIT
/*
 * The pickle machine. A pickle is a program: each opcode pushes a value on a stack, or pops some
 * to make a container or a call of them. A mark on the stack bounds a run of operands, and the memo
 * holds objects that later opcodes push again. Calls are recorded here, and never made.
 *
 * Errors go to the cursor, which keeps the first. From then on allocations fail and a dummy stands
 * in for any object, so an opcode runs to its end without checks, and the main loop then stops.
 */
#include "format/torch/pickle.h"

#include <stdlib.h>

#include "format/torch/pickle-opcodes.h"
#include "io/header.h"

#define STEPS_MAX (1U << 25)
#define MEMORY_MAX (256 * MiB)
/* A longer string is passed over. */
#define TEXT_MAX (4 * MiB)
/* The bytes of a larger numpy array stay in the file. */
#define ARRAY_KEPT_MAX KiB
/* A compressed pickle cannot be read again cheaply, so arrays are kept until it takes this much. */
#define ARRAYS_KEPT_MAX (32 * MiB)
#define NUMPY_STRING_MAX 256
#define LINE_MAX_BYTES 1000
/* Its name is searched each time that the memo repeats an object. */
#define GLOBAL_MAX 1000
#define PROTOCOL_MAX 5
/* Only protocol 0 writes these, and PyTorch cannot load what it saves with that. */
#define TEXT_OPCODES "dlpgFPSVi"

struct machine {
	struct lt_pickle *pickle;
	struct lt_cursor *cursor;
	struct lt_py stack; /* a mark is NULL */
	struct lt_py memo;
	unsigned int scale; /* of the limits */
	struct lt_py *bytes[UINT8_MAX + 1]; /* the integers of one byte, each made once */
	bool versioned; /* it has named its protocol, as those from 2 on do */
};

static void corrupt(struct machine *m, const char *what)
{
	lt_cursor_fail(m->cursor, -EBADMSG, "corrupt pickle: %s, at byte %" PRIu64, what,
		       m->cursor->at - m->cursor->start);
}

static void charge(struct machine *m, uint64_t size)
{
	m->pickle->used += lt_round_up(size, sizeof(int64_t));
	if (m->pickle->used > MEMORY_MAX * m->scale)
		lt_cursor_fail(m->cursor, -E2BIG,
			       "the pickle's objects are over the limit of %" PRIu64 " bytes",
			       MEMORY_MAX * m->scale);
	if (!m->cursor->ret)
		m->cursor->ret = lt_header_charge(m->cursor->reader.source, size, "the pickle",
						  m->cursor->err);
}

static void *allocate(struct machine *m, uint64_t size)
{
	charge(m, size);
	return lt_cursor_alloc(m->cursor, &m->pickle->memory, size);
}

static struct lt_py *make(struct machine *m, struct lt_py value)
{
	struct lt_py *o = allocate(m, sizeof(*o));

	return o ? memcpy(o, &value, sizeof(*o)) : &m->pickle->dummy;
}

/* Makes room for @more. The memo, which is the longest list by far, leaves no old copies behind. */
static void grow(struct machine *m, struct lt_py *list, size_t more)
{
	size_t room = 2 * (size_t)list->count + more, size = sizeof(struct lt_py *);
	struct lt_py **items;

	if (list == &m->memo) {
		charge(m, (room - list->room) * size);
		items = m->cursor->ret ? NULL : realloc(list->items, room * size);
		if (!items && !m->cursor->ret)
			m->cursor->ret = lt_fail_nomem(m->cursor->err);
	} else if ((items = allocate(m, room * size)) && list->count) {
		memcpy(items, list->items, list->count * size);
	}
	if (items) {
		list->items = items;
		list->room = room;
	}
}

static inline void append(struct machine *m, struct lt_py *list, struct lt_py *item)
{
	if (!m->cursor->ret && list->count >= list->room)
		grow(m, list, 2);
	if (!m->cursor->ret && list->items)
		list->items[list->count++] = item;
}

static void push(struct machine *m, struct lt_py value)
{
	append(m, &m->stack, make(m, value));
}

static struct lt_py *top(struct machine *m)
{
	struct lt_py *o = m->stack.items ? lt_py_item(&m->stack, m->stack.count - 1) : NULL;

	if (!o)
		corrupt(m, "an operand is missing");
	return o ? o : &m->pickle->dummy;
}

/* Pops the top @count as a tuple, which lasts until the next push. */
static struct lt_py pop(struct machine *m, uint32_t count)
{
	struct lt_py popped = { .kind = LT_PY_TUPLE };

	for (; popped.count < count && top(m) != &m->pickle->dummy; popped.count++)
		popped.items = &m->stack.items[--m->stack.count];
	return popped;
}

static struct lt_py pop_to_mark(struct machine *m)
{
	uint32_t count = 0;
	struct lt_py popped;

	while (lt_py_item(&m->stack, m->stack.count - 1 - count))
		count++;
	popped = pop(m, count);
	if (m->stack.count)
		m->stack.count--;
	else
		corrupt(m, "a mark is missing");
	return popped;
}

/* A lasting copy of what was popped, with room for @count items. */
static struct lt_py *copy_items(struct machine *m, enum lt_py_kind kind, struct lt_py popped,
				uint32_t count)
{
	struct lt_py **items = allocate(m, count * sizeof(struct lt_py *));

	for (uint32_t i = 0; items && i < count; i++)
		items[i] = lt_py_item(&popped, i);
	return make(m, (struct lt_py){ .kind = kind, .count = count, .items = items });
}

static void push_items(struct machine *m, enum lt_py_kind kind, struct lt_py popped)
{
	append(m, &m->stack, copy_items(m, kind, popped, popped.count));
}

/* numpy.str_ is a str to its users, and is saved as a scalar of UTF-32. NULL for all else. */
static struct lt_py *numpy_string(struct machine *m, const struct lt_py *o)
{
	const struct lt_py *dtype = lt_py_arg(o, 0);
	struct lt_str code = lt_py_text(lt_py_arg(dtype, 0), LT_PY_TEXT);
	struct lt_str order = lt_py_text(lt_py_item(lt_py_part(dtype, LT_PY_STATE), 1), LT_PY_TEXT);
	uint32_t runes[NUMPY_STRING_MAX];
	size_t count, len = 0;
	char *text;

	if (!lt_py_made_by_numpy(o, "scalar") || !lt_str_starts(code, "U") || code.len > 4)
		return NULL;
	count = strtoul(code.data + 1, NULL, 10);
	if (count > NUMPY_STRING_MAX || !lt_py_bytes(runes, 4 * count, lt_py_arg(o, 1)))
		return NULL;
	text = allocate(m, 4 * count + 1);
	for (size_t i = 0; text && i < count; i++) {
		uint32_t rune = lt_str_is(order, ">") ? be32toh(runes[i]) : le32toh(runes[i]);

		if (rune > 0x10ffff || (rune >= 0xd800 && rune < 0xe000))
			return NULL;
		len += lt_utf8_encode(text + len, rune);
	}
	if (text)
		text[len] = '\0';
	return make(m, (struct lt_py){ .kind = LT_PY_TEXT, .text = { text, len } });
}

/* From what is called, and a tuple of arguments. */
static void push_object(struct machine *m)
{
	struct lt_py popped = pop(m, 2), *o, *text;

	if (!lt_py_is(lt_py_item(&popped, LT_PY_ARGS), LT_PY_TUPLE))
		corrupt(m, "a call's arguments are no tuple");
	o = copy_items(m, LT_PY_OBJECT, popped, LT_PY_PARTS);
	text = numpy_string(m, o);
	append(m, &m->stack, text ? text : o);
	if (lt_py_is_array(o))
		append(m, &m->pickle->arrays, o);
}

/* To the container on top. An object of any class can take items too, as a list or dict does. */
static void add_items(struct machine *m, enum lt_py_kind kind, struct lt_py popped)
{
	struct lt_py *to = top(m);

	if (to->kind == LT_PY_OBJECT && kind != LT_PY_SET) {
		struct lt_py **part =
			&to->items[kind == LT_PY_DICT ? LT_PY_ENTRIES : LT_PY_APPENDED];

		to = *part = *part ? *part : make(m, (struct lt_py){ .kind = kind });
	}
	if (to->kind != kind || (kind == LT_PY_DICT && popped.count % 2))
		corrupt(m, "items do not suit their container");
	if (!m->cursor->ret && to->room - to->count < popped.count)
		grow(m, to, popped.count);
	for (uint32_t i = 0; i < popped.count && !m->cursor->ret; i++)
		append(m, to, popped.items[i]);
}

static void set_state(struct machine *m)
{
	struct lt_py popped = pop(m, 1), *o = top(m);

	if (o->kind != LT_PY_OBJECT || o->items[LT_PY_STATE])
		corrupt(m, "a state has no object to go to");
	else
		o->items[LT_PY_STATE] = lt_py_item(&popped, 0);
}

/* A class's state_setter is called with the object and its state, and the result is dropped. */
static void pop_result(struct machine *m)
{
	struct lt_py *call = top(m), *o;

	pop(m, 1);
	o = lt_py_item(&m->stack, m->stack.count - 1);
	if (call->kind == LT_PY_OBJECT && lt_py_is(o, LT_PY_OBJECT) && lt_py_arg(call, 0) == o &&
	    !o->items[LT_PY_STATE])
		o->items[LT_PY_STATE] = lt_py_arg(call, 1);
}

/* Writers number the memo as they go, so an index is never far ahead. */
static void memo_put(struct machine *m, uint64_t index)
{
	if (index > m->pickle->steps + UINT8_MAX)
		corrupt(m, "a memo index is out of range");
	while (m->memo.count <= index && !m->cursor->ret)
		append(m, &m->memo, NULL);
	if (!m->cursor->ret)
		m->memo.items[index] = top(m);
}

static void memo_get(struct machine *m, uint64_t index)
{
	struct lt_py *o = lt_py_item(&m->memo, (uint32_t)index);

	if (!o)
		corrupt(m, "a memo entry is missing");
	append(m, &m->stack, o);
}

static void push_string(struct machine *m, enum lt_py_kind kind, uint64_t len)
{
	struct lt_py value = { .kind = LT_PY_OTHER };
	char *text =
		len <= TEXT_MAX && lt_cursor_has(m->cursor, len, 1) ? allocate(m, len + 1) : NULL;

	if (text) {
		lt_cursor_read(m->cursor, text, len);
		text[len] = '\0';
		value.text = (struct lt_str){ text, len };
		value.kind = kind == LT_PY_TEXT && lt_utf8_valid(value.text) ? kind : LT_PY_BYTES;
	} else {
		lt_cursor_skip(m->cursor, len);
	}
	push(m, value);
}

/* NULL for a mark. */
static const struct lt_py *below_top(struct machine *m, uint32_t depth)
{
	return lt_py_item(&m->stack, m->stack.count - 1 - depth);
}

/*
 * An array's bytes are known by what comes before them: its dtype and order, or the function that
 * protocol 5 calls.
 */
static bool follows_array(struct machine *m, bool as_text)
{
	struct lt_str function = lt_py_text(below_top(m, 1), LT_PY_GLOBAL);

	if (!below_top(m, 0))
		return lt_str_starts(function, "numpy.") && lt_str_ends(function, "._frombuffer");
	return lt_py_is(below_top(m, as_text), LT_PY_BOOL) &&
	       lt_py_made_by_numpy(below_top(m, as_text + 1), "dtype");
}

static bool is_worth_keeping(struct machine *m, uint64_t len)
{
	const struct lt_source *source = m->cursor->reader.source;

	return len <= ARRAY_KEPT_MAX ||
	       ((source->serial || lt_source_is_sequential(source)) &&
		m->pickle->used + len <= ARRAYS_KEPT_MAX && len <= TEXT_MAX);
}

/* Of bytes or text, which may be an array's. */
static void push_data(struct machine *m, enum lt_py_kind kind, uint64_t len)
{
	bool as_text = lt_str_is(lt_py_text(below_top(m, 0), LT_PY_GLOBAL), "_codecs.encode");
	struct lt_py_span *span;

	if (is_worth_keeping(m, len) || !follows_array(m, as_text) ||
	    !lt_cursor_has(m->cursor, len, 1)) {
		push_string(m, kind, len);
		return;
	}
	span = allocate(m,
			sizeof(*span) + (as_text ? len / LT_SPAN_STEP + 2 : 0) * sizeof(uint32_t));
	if (span)
		lt_py_span_read(span, m->cursor, len, as_text);
	push(m, (struct lt_py){ .kind = LT_PY_SPAN, .span = span });
}

static struct lt_str read_line(struct machine *m, char buf[LINE_MAX_BYTES])
{
	size_t len = 0;

	while ((buf[len] = (char)lt_cursor_number(m->cursor, 1)) != '\n' && !m->cursor->ret)
		if (++len == LINE_MAX_BYTES - 1)
			corrupt(m, "a line does not end");
	buf[len] = '\0';
	return (struct lt_str){ buf, len };
}

static void push_global(struct machine *m, struct lt_str module, struct lt_str name)
{
	size_t len = module.len + 1 + name.len;
	char *text;

	if (len > GLOBAL_MAX)
		lt_cursor_fail(m->cursor, -E2BIG,
			       "the name of a class or function is over the limit of %d bytes",
			       GLOBAL_MAX);
	text = allocate(m, len + 1);
	if (text)
		memcpy(mempcpy(mempcpy(text, module.data, module.len), ".", 1), name.data,
		       name.len + 1);
	push(m, (struct lt_py){ .kind = LT_PY_GLOBAL, .text = { text, len } });
}

static struct lt_py parse_integer(struct lt_str line)
{
	struct lt_py value = { .kind = LT_PY_INT };

	errno = 0;
	value.integer = *line.data == '-' ? strtoll(line.data, NULL, 10) :
					    (int64_t)strtoull(line.data, NULL, 10);
	if (errno)
		value.kind = LT_PY_OTHER;
	else if (lt_str_is(line, "00") || lt_str_is(line, "01"))
		value.kind = LT_PY_BOOL;
	else if (*line.data != '-' && value.integer < 0)
		value.kind = LT_PY_UINT;
	return value;
}

/* Python 2 and protocol 1 write numbers of over 32 bits as text, and the latter bools too. */
static void push_lines(struct machine *m, enum opcode op)
{
	char first[LINE_MAX_BYTES], second[LINE_MAX_BYTES];
	struct lt_str line = read_line(m, first);

	if (op == GLOBAL)
		push_global(m, line, read_line(m, second));
	else
		push(m, parse_integer(line));
}

/* Two's complement, from the lowest byte up. */
static struct lt_py read_long(struct lt_cursor *cursor, uint64_t len)
{
	unsigned int size = lt_min(len, 8), unused = 64 - 8 * size;
	struct lt_py value = { .kind = len <= 8 ? LT_PY_INT : LT_PY_OTHER };

	if (len)
		value.integer = (int64_t)(lt_cursor_number(cursor, size) << unused) >> unused;
	if (len != 9)
		lt_cursor_skip(cursor, len - size);
	else if (!lt_cursor_number(cursor, 1))
		value.kind = value.integer < 0 ? LT_PY_UINT : LT_PY_INT;
	return value;
}

static void push_integer(struct machine *m, enum lt_py_kind kind, int64_t integer)
{
	push(m, (struct lt_py){ .kind = kind, .integer = integer });
}

/* Runs an opcode that pushes a simple value. @n is its operand. */
static void run_value(struct machine *m, enum opcode op, uint64_t n)
{
	switch (op) {
	case NONE:
		push_integer(m, LT_PY_NONE, 0);
		break;
	case NEWTRUE:
	case NEWFALSE:
		push_integer(m, LT_PY_BOOL, op == NEWTRUE);
		break;
	case BININT1:
		if (!m->bytes[n])
			m->bytes[n] =
				make(m, (struct lt_py){ .kind = LT_PY_INT, .integer = (int64_t)n });
		append(m, &m->stack, m->bytes[n]);
		break;
	case BININT:
	case BININT2:
		push_integer(m, LT_PY_INT, (int32_t)n);
		break;
	case BINFLOAT: /* the one number that is big-endian; the union makes a double of its bits */
		push_integer(m, LT_PY_FLOAT, (int64_t)__builtin_bswap64(n));
		break;
	case LONG1:
	case LONG4:
		push(m, read_long(m->cursor, n));
		break;
	case EXT1:
	case EXT2:
	case EXT4:
		push_integer(m, LT_PY_OTHER, 0);
		break;
	case SHORT_BINSTRING:
	case BINSTRING:
	case SHORT_BINUNICODE:
	case BINUNICODE:
	case BINUNICODE8:
		push_data(m, LT_PY_TEXT, n);
		break;
	case SHORT_BINBYTES:
	case BINBYTES:
	case BINBYTES8:
	case BYTEARRAY8:
		push_data(m, LT_PY_BYTES, n);
		break;
	case INT:
	case LONG:
	case GLOBAL:
		push_lines(m, op);
		break;
	default:
		if (!m->versioned && op && strchr(TEXT_OPCODES, (int)op))
			lt_cursor_fail(
				m->cursor, -ENOTSUP,
				"the pickle is damaged, or of protocol 0; save it with the default protocol");
		corrupt(m, "an opcode is not one that protocols 1 to 5 write");
	}
}

/* Runs an opcode that makes or fills a container, and passes the rest on. */
static void run_container(struct machine *m, enum opcode op, uint64_t n)
{
	switch (op) {
	case EMPTY_TUPLE:
	case TUPLE1:
	case TUPLE2:
	case TUPLE3:
		push_items(m, LT_PY_TUPLE, pop(m, op == EMPTY_TUPLE ? 0 : op - TUPLE1 + 1));
		break;
	case TUPLE:
		push_items(m, LT_PY_TUPLE, pop_to_mark(m));
		break;
	case EMPTY_LIST:
	case EMPTY_DICT:
	case EMPTY_SET:
		push(m, (struct lt_py){ .kind = op == EMPTY_LIST ? LT_PY_LIST :
						op == EMPTY_DICT ? LT_PY_DICT :
								   LT_PY_SET });
		break;
	case APPEND:
	case APPENDS:
		add_items(m, LT_PY_LIST, op == APPEND ? pop(m, 1) : pop_to_mark(m));
		break;
	case SETITEM:
	case SETITEMS:
		add_items(m, LT_PY_DICT, op == SETITEM ? pop(m, 2) : pop_to_mark(m));
		break;
	case ADDITEMS:
		add_items(m, LT_PY_SET, pop_to_mark(m));
		break;
	case FROZENSET:
		push_items(m, LT_PY_SET, pop_to_mark(m));
		break;
	default:
		run_value(m, op, n);
	}
}

/* Runs an opcode that works on the stack, the memo or objects, and passes the rest on. */
static void run(struct machine *m, enum opcode op, uint64_t n)
{
	struct lt_py popped;

	switch (op) {
	case PROTO:
		m->versioned = true;
		if (n > PROTOCOL_MAX)
			lt_cursor_fail(m->cursor, -ENOTSUP,
				       "pickle protocol %" PRIu64 " is not supported", n);
		break;
	case FRAME:
		break;
	case MARK:
	case DUP:
		append(m, &m->stack, op == MARK ? NULL : top(m));
		break;
	case POP:
		pop_result(m);
		break;
	case POP_MARK:
		pop_to_mark(m);
		break;
	case BINPUT:
	case LONG_BINPUT:
	case MEMOIZE:
		memo_put(m, op == MEMOIZE ? m->memo.count : n);
		break;
	case BINGET:
	case LONG_BINGET:
		memo_get(m, n);
		break;
	case STACK_GLOBAL:
		popped = pop(m, 2);
		push_global(m, lt_py_text(lt_py_item(&popped, 0), LT_PY_TEXT),
			    lt_py_text(lt_py_item(&popped, 1), LT_PY_TEXT));
		break;
	case NEWOBJ_EX: /* the arguments with names, and those without, become two */
		push_items(m, LT_PY_TUPLE, pop(m, 2));
		push_object(m);
		break;
	case OBJ: /* of Python 2's oldest classes; the class stays among the arguments */
		push_items(m, LT_PY_TUPLE, pop_to_mark(m));
		append(m, &m->stack, top(m));
		push_object(m);
		break;
	case REDUCE:
	case NEWOBJ:
		push_object(m);
		break;
	case BUILD:
		set_state(m);
		break;
	case BINPERSID:
		append(m, &m->stack, copy_items(m, LT_PY_PERSISTENT, pop(m, 1), 1));
		append(m, &m->pickle->persistent, top(m));
		break;
	default:
		run_container(m, op, n);
	}
}

struct lt_py *lt_pickle_read(struct lt_pickle *pickle, struct lt_cursor *cursor)
{
	struct machine m = { .pickle = pickle,
			     .cursor = cursor,
			     .scale = lt_max(pickle->scale, 1) };
	enum opcode op = lt_cursor_number(cursor, 1);
	struct lt_py *result;

	pickle->source = cursor->reader.source;
	for (; !cursor->ret && op != STOP; op = lt_cursor_number(cursor, 1)) {
		if (++pickle->steps > (uint64_t)STEPS_MAX * m.scale)
			lt_cursor_fail(cursor, -E2BIG, "the pickle is over the limit of %u opcodes",
				       STEPS_MAX * m.scale);
		else
			run(&m, op,
			    operand_size[op] ? lt_cursor_number(cursor, operand_size[op]) : 0);
	}
	result = top(&m);
	if (m.stack.count != 1)
		corrupt(&m, "objects are left over");
	free(m.memo.items);
	return cursor->ret ? NULL : result;
}
