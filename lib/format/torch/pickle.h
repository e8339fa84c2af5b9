/* SPDX-License-Identifier: MIT */
/* Python's pickles, as a graph of inert objects. Nothing that one names is looked up or called. */
#ifndef LT_FORMAT_PICKLE_H
#define LT_FORMAT_PICKLE_H

#include <sys/types.h>

#include "format/cursor.h"

enum lt_py_kind {
	LT_PY_NONE,
	LT_PY_BOOL,
	LT_PY_INT,
	LT_PY_UINT, /* above INT64_MAX */
	LT_PY_FLOAT,
	LT_PY_TEXT, /* UTF-8 */
	LT_PY_BYTES,
	LT_PY_GLOBAL, /* its text is "module.name" */
	LT_PY_SPAN, /* the bytes of a numpy array, which stay in the file */
	LT_PY_OTHER, /* a value that was not kept, such as a very long string */
	/* The rest have items. */
	LT_PY_TUPLE,
	LT_PY_LIST,
	LT_PY_DICT, /* keys and values by turns */
	LT_PY_SET,
	LT_PY_PERSISTENT, /* one: its id */
	LT_PY_OBJECT, /* what a call would have made; see below */
};

/* An object's items. The last three are NULL unless the pickle goes on to give it any. */
enum { LT_PY_CALLED, LT_PY_ARGS, LT_PY_STATE, LT_PY_APPENDED, LT_PY_ENTRIES, LT_PY_PARTS };

/* Protocol 2 has no bytes, so Python 3 writes them as UTF-8 text, with a character for each. */
#define LT_SPAN_STEP (8 * KiB)
struct lt_py_span {
	uint64_t offset, size; /* in the pickle's source, and of the array */
	uint32_t mark_count; /* 0 unless it is such text */
	uint32_t marks[]; /* where every LT_SPAN_STEP-th character starts, and then the end */
};

struct lt_py {
	uint8_t kind;
	/* For the user of the graph, which can have cycles; see walk.c. */
	bool walking : 1, walked : 1, in_cycle : 1, searched : 1;
	bool listed : 1, unpacked : 1; /* a numpy array has become a tensor, or given its objects */
	uint32_t count;
	union {
		int64_t integer;
		double real;
		struct lt_str text;
		const struct lt_py_span *span;
		struct {
			struct lt_py **items;
			size_t room; /* for items, if they were added one by one */
		};
	};
};

/* Start it zeroed. The objects last until @memory is destroyed. */
struct lt_pickle {
	struct lt_table memory;
	uint64_t used, steps;
	unsigned int scale; /* if set, its limits on those are so many times the usual */
	struct lt_source *source; /* that it was read from; this is no reference */
	struct lt_py arrays; /* a list of every numpy array */
	struct lt_py persistent; /* a list of every LT_PY_PERSISTENT */
	struct lt_py dummy; /* stands in for any object once the cursor has failed */
};

/* Reads the next pickle, of protocol 1 to 5. NULL if the cursor has failed. */
struct lt_py *lt_pickle_read(struct lt_pickle *pickle, struct lt_cursor *cursor);

/* The functions below accept NULL, so that they can be chained. */
static inline bool lt_py_is(const struct lt_py *o, enum lt_py_kind kind)
{
	return o && o->kind == kind;
}

static inline struct lt_py *lt_py_item(const struct lt_py *o, uint32_t i)
{
	return o && i < o->count ? o->items[i] : NULL;
}

/* Empty unless it is of that kind. */
static inline struct lt_str lt_py_text(const struct lt_py *o, enum lt_py_kind kind)
{
	return o && o->kind == kind ? o->text : lt_cstr("");
}

/* The name of the class or function that makes an object, or else empty. */
static inline struct lt_str lt_py_maker(const struct lt_py *o)
{
	return lt_py_text(lt_py_is(o, LT_PY_OBJECT) ? o->items[LT_PY_CALLED] : NULL, LT_PY_GLOBAL);
}

static inline struct lt_py *lt_py_arg(const struct lt_py *object, uint32_t i)
{
	return lt_py_item(lt_py_item(object, LT_PY_ARGS), i);
}

static inline struct lt_py *lt_py_part(const struct lt_py *o, uint32_t part)
{
	return lt_py_is(o, LT_PY_OBJECT) ? o->items[part] : NULL;
}

/* pickle-value.c: what objects mean, as plain values and as names. */

/* False unless it is None, a number or a string. Text stays in the pickle's memory. */
bool lt_py_value(struct lt_meta *out, const struct lt_py *o);

/* Fills @out if @o is bytes of just that size, in any protocol's form, and they were kept. */
bool lt_py_bytes(void *out, size_t size, const struct lt_py *o);

/* Writes a dict's key as Python prints it. Returns as snprintf(3), or -1 if it has no such form. */
ssize_t lt_py_key(char *buf, size_t size, struct lt_py *key);

/* The dict with the items of a dict or of an object, such as an OrderedDict; or NULL. */
struct lt_py *lt_py_entries(struct lt_py *o);

/* The value of a key among the first few hundred of a dict, or NULL. */
struct lt_py *lt_py_get(const struct lt_py *dict, const char *key);

static inline struct lt_py *lt_py_attribute(const struct lt_py *o, const char *name)
{
	return lt_py_get(lt_py_part(o, LT_PY_STATE), name);
}

/* What an object only stands for, such as an enum's value or a set's list; or else @o itself. */
struct lt_py *lt_py_unwrap(struct lt_py *o);

/* "module.name", or just "object". */
struct lt_str lt_py_class(const struct lt_py *o);

/* Whether @name is that of one of Python's own classes or functions. */
bool lt_py_is_builtin(struct lt_str name, const char *builtin);

/* Whatever its module within numpy, as version 2 renamed those. */
bool lt_py_made_by_numpy(const struct lt_py *o, const char *function);
bool lt_py_is_array(const struct lt_py *o);

/* What a numpy.dtype says. False if it is no type of numbers that a tensor can have. */
struct lt_npy_type;
bool lt_py_numpy_type(struct lt_npy_type *out, const struct lt_py *dtype);

/* pickle-span.c: passes over the next @length bytes, and fills in @span. */
void lt_py_span_read(struct lt_py_span *span, struct lt_cursor *cursor, uint64_t length,
		     bool as_text);
/* The bytes that a span of text in @parent stands for. */
int lt_py_span_source(struct lt_source **out, struct lt_source *parent,
		      const struct lt_py_span *span, struct lt_error *err);

#endif
