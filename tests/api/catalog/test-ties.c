// SPDX-License-Identifier: MIT
/* Names that a saved state ties to stored tensors. */
#include "../../support/support.h"

#define STATE(ties) "{\"version\":1,\"ties\":{" ties "},\"root\":null}"
#define TIES STATE("\"head\":\"b\",\"\\u00e9\":\"a\"")
#define PATH "m.safetensors"

/* Tensors called @first and @second, of one byte each that is the name's letter. */
static void write_state(const char *path, char first, char second, const char *state)
{
	char *header;
	size_t size;
	FILE *out = open_memstream(&header, &size);

	fputs("{\"__metadata__\":{\"lazytensor.state\":\"", out);
	for (; *state; state++)
		fprintf(out, strchr("\"\\", *state) ? "\\%c" : "%c", *state);
	fputs("\"}", out);
	for (int i = 0; i < 2; i++)
		fprintf(out, ",\"%c\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[%d,%d]}",
			i ? second : first, i, i + 1);
	fputc('}', out);
	fclose(out);

	out = fopen(path, "we");
	for (int i = 0; i < 8; i++)
		fputc((uint8_t)((uint64_t)size >> 8 * i), out);
	fprintf(out, "%s%c%c", header, first, second);
	fclose(out);
	free(header);
}

static struct lt_file *open_with(const char *path, uint64_t flags)
{
	struct lt_file *file;

	OK(lt_file_open(&file, path, OPTS(lt_file_opts, .flags = flags), &err));
	return file;
}

static void check_tensor(struct lt_tensor *tensor, const char *name, char value)
{
	ck_assert_str_eq(lt_tensor_name(tensor).data, name);
	ck_assert_int_eq(*(char *)data_of(MAKE(lt_tensor_load, tensor, NULL)), value);
}

START_TEST(a_tied_name_gives_its_tensor_and_is_no_member)
{
	struct lt_tensor *head, **found;
	struct lt_file *file;
	size_t size, index;
	char *bytes;

	write_state(PATH, 'a', 'b', TIES);
	bytes = read_file(PATH, &size);
	if (_i)
		OK(lt_file_open_memory(&file, bytes, size, NULL, &err));
	else
		file = open_with(PATH, 0);
	head = MAKE(lt_file_tensor, file, "head");
	check_tensor(MAKE(lt_file_tensor, file, "\xc3\xa9"), "\xc3\xa9", 'a');
	ck_assert(lt_file_count(file) == 2 && !lt_file_name(file, 2).data);
	FAILS(lt_file_find(&index, file, (struct lt_str){ "head", 4 }, &err), -ENOENT, "'head'");
	FAILS(lt_file_tensor_at(&head, file, 2, &err), -ENOENT, "no member 2 among 2");
	FAILS(lt_file_glob(&found, &size, file, "h*", &err), -ENOENT, "h*");
	lt_file_unref(file);
	check_tensor(head, "head", 'b');
	drop_kept();
	free(bytes);

	OK(lt_tensors_open(&found, &size, &(const char *){ PATH }, 1, "head", NULL, &err));
	check_tensor(found[0], "head", 'b');
	lt_tensors_free(found, size);
}

START_TEST(tied_names_are_listed_after_the_stored_ones_on_request)
{
	static const char *const names[] = { "a", "b", "head", "\xc3\xa9" };
	static const size_t stored[] = { 0, 1, 1, 0 };
	struct lt_tensor **found;
	struct lt_file *file;
	size_t index, count;

	write_state(PATH, 'a', 'b', TIES);
	file = open_with(PATH, LT_FILE_LIST_TIES);
	OK(lt_file_glob(&found, &count, file, "*", &err));
	ck_assert(count == 4 && lt_file_count(file) == 4 && !lt_file_name(file, 4).data);
	for (size_t i = 0; i < count; i++) {
		ck_assert_str_eq(lt_file_name(file, i).data, names[i]);
		OK(lt_file_find(&index, file, lt_file_name(file, i), &err));
		ck_assert_uint_eq(index, i);
		ck_assert_uint_eq(lt_file_tied_to(file, i), stored[i]);
		check_tensor(found[i], names[i], names[stored[i]][0]);
	}
	ck_assert_uint_eq(lt_file_tied_to(file, 4), 4);
	lt_tensors_free(found, count);
	lt_file_unref(file);
}

/* A stored name wins, a tie to a tie counts for nothing, and the last shard has all the ties. */
START_TEST(only_ties_to_what_is_stored_count)
{
	struct lt_file *file;

	write_state("m-1-of-2.safetensors", 'a', 'b', STATE("\"x\":\"a\""));
	write_state("m-2-of-2.safetensors", 'c', 'd',
		    STATE("\"x\":\"a\",\"c\":\"d\",\"y\":\"d\",\"z\":\"y\""));
	file = open_with(_i ? "." : "m-2-of-2.safetensors", LT_FILE_LIST_TIES);
	ck_assert_uint_eq(lt_file_count(file), _i ? 6 : 3);
	check_tensor(MAKE(lt_file_tensor, file, "c"), "c", 'c');
	check_tensor(MAKE(lt_file_tensor, file, "y"), "y", 'd');
	if (_i)
		check_tensor(MAKE(lt_file_tensor, file, "x"), "x", 'a');
	lt_file_unref(file);
}

static const char *const other_spellings[] = {
	" { \"root\" : [ 1, { } ], \"ties\" : { \"head\" : \"b\" }, \"version\" : 2 } ",
	/* Python writes a lone surrogate so, and the root is not the library's to judge. */
	"{\"version\":2,\"ties\":{\"head\":\"b\"},\"root\":[\"\\udc80\"]}",
};

START_TEST(ties_are_read_as_json)
{
	write_state(PATH, 'a', 'b', other_spellings[_i]);
	check_tensor(keep(open_tensor(PATH, "head", NULL)), "head", 'b');
}

#define DAMAGED PATH ": its metadata 'lazytensor.state' is damaged: "

static const struct {
	const char *state, *message;
	int code;
} bad_states[] = {
	{ "", "expected an object at byte 0", -EBADMSG },
	{ "{}", DAMAGED "it has no version", -EBADMSG },
	{ "{\"version\":1,\"root\":null}", DAMAGED "it has no ties", -EBADMSG },
	{ "{\"version\":\"1\"}", "expected a whole number", -EBADMSG },
	{ "{\"version\":1,\"ties\":3}", "expected an object of ties", -EBADMSG },
	{ "{\"version\":1,\"ties\":{\"head\":\"b\"", "expected ',' or '}'", -EBADMSG },
	{ "{\"version\":1,\"ties\":{\"head\":\"b", "a closing quote", -EBADMSG },
	{ STATE("\"head\":\"b\",\"x\":0"), "expected a string", -EBADMSG },
	{ STATE("\"head\":\"b\",\"head\":\"a\""), DAMAGED "two tensors are named 'head'",
	  -EBADMSG },
	{ "{\"ties\":{\"head\":\"b\"},\"version\":3}", PATH ": its state is of version 3",
	  -ENOTSUP },
};

START_TEST(a_bad_state_has_no_ties_and_is_refused_if_they_are_asked_for)
{
	struct lt_tensor *tensor;
	struct lt_file *file;

	write_state(PATH, 'a', 'b', bad_states[_i].state);
	FAILS(lt_file_open(&file, PATH, OPTS(lt_file_opts, .flags = LT_FILE_LIST_TIES), &err),
	      bad_states[_i].code, bad_states[_i].message);
	file = open_with(PATH, 0);
	FAILS(lt_file_tensor(&tensor, file, "head", &err), -ENOENT, "no tensor is named 'head'");
	check_tensor(MAKE(lt_file_tensor, file, "b"), "b", 'b');
	lt_file_unref(file);
}

/* Only a save of both stored tensors keeps the state, whether or not the ties are listed. */
START_TEST(a_save_of_the_stored_tensors_keeps_the_ties)
{
	struct lt_save_item items[2] = { 0 };
	struct lt_file *file, *copy;
	struct lt_meta state;

	write_state(PATH, 'a', 'b', TIES);
	file = open_with(PATH, LT_FILE_LIST_TIES);
	items[0].tensor = MAKE(lt_file_tensor, file, "a");
	items[1].tensor = MAKE(lt_file_tensor, file, _i ? "head" : "b");
	OK(lt_file_save("copy.safetensors", items, 2, OPTS(lt_save_opts, .origin = file), &err));
	copy = open_with("copy.safetensors", LT_FILE_LIST_TIES);
	ck_assert_uint_eq(lt_file_count(copy), _i ? 2 : 4);
	ck_assert_int_eq(lt_file_metadata_find(&state, copy, "lazytensor.state", &err),
			 _i ? -ENOENT : 0);
	lt_file_unref(copy);
	lt_file_unref(file);
}

START_TEST(a_file_tells_which_names_match_and_whether_its_state_is_nested)
{
	struct lt_file *file;

	write_state(PATH, 'a', 'b',
		    _i ? "{\"version\":1,\"ties\":{\"head\":\"b\"},\"root\":[]}" : TIES);
	file = open_with(PATH, LT_FILE_LIST_TIES);
	ck_assert_int_eq(lt_file_has_nested_state(file), _i);
	for (size_t i = 0; i < 6; i++)
		ck_assert_int_eq(lt_file_matches(file, i, "[bh]*", &err), i == 1 || i == 2);
	lt_file_unref(file);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_file_tells_which_names_match_and_whether_its_state_is_nested,
			    0, 2);
	tcase_add_loop_test(tests, a_tied_name_gives_its_tensor_and_is_no_member, 0, 2);
	tcase_add_test(tests, tied_names_are_listed_after_the_stored_ones_on_request);
	tcase_add_loop_test(tests, only_ties_to_what_is_stored_count, 0, 2);
	tcase_add_loop_test(tests, ties_are_read_as_json, 0, ARRAY_SIZE(other_spellings));
	tcase_add_loop_test(tests, a_bad_state_has_no_ties_and_is_refused_if_they_are_asked_for, 0,
			    ARRAY_SIZE(bad_states));
	tcase_add_loop_test(tests, a_save_of_the_stored_tensors_keeps_the_ties, 0, 2);
}
