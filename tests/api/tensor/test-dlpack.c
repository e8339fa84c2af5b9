// SPDX-License-Identifier: MIT
/* DLPack on the host. tests/python has numpy and PyTorch as the other side. */
#include <unistd.h>

#include "../../support/dlpack-peer.h"

#define DIMS(...) ((int64_t[]){ __VA_ARGS__ })

static int32_t numbers[24] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 };
static int deletions;

static void count_release(void *unused)
{
	deletions++;
}

static struct lt_tensor *over_numbers(const struct lt_layout *layout, uint64_t flags)
{
	return MAKE(lt_tensor_wrap, numbers, sizeof(numbers), layout,
		    OPTS(lt_wrap_opts, .release = count_release, .flags = flags));
}

/* I32 [2, 3], as another library offers it. */
static struct DLManagedTensorVersioned offer(void)
{
	static int64_t shape[] = { 2, 3 };

	return (struct DLManagedTensorVersioned){
		.major = 1,
		.minor = 9,
		.manager = &deletions,
		.deleter = count_deletion,
		.tensor = { numbers, ON_CPU, .ndim = 2, .dtype = { 0, 32, 1 }, .shape = shape },
	};
}

static void check_dims(const int64_t *got, int64_t first, int64_t second)
{
	ck_assert_int_eq(got[0], first);
	ck_assert_int_eq(got[1], second);
}

START_TEST(a_view_is_lent_in_place_until_both_forms_are_deleted)
{
	struct lt_tensor *view = part(over_numbers(LAYOUT(LT_I32, 4, 6), 0), "[1:, 1::3]");
	struct DLManagedTensorVersioned *m =
		export_dlpack(view, OPTS(lt_dlpack_opts, .flags = LT_DLPACK_COPIED));
	struct DLManagedTensor *legacy;

	OK(lt_dlpack_export_legacy(&legacy, view, NULL, &err));
	drop_kept();
	ck_assert(m->major == 1 && m->minor == 1 && m->flags == DL_COPIED);
	for (int i = 0; i < 2; i++) {
		const struct dl_tensor *t = i ? &legacy->tensor : &m->tensor;

		ck_assert_ptr_eq((char *)t->data + t->byte_offset, &numbers[7]);
		ck_assert(t->device_type == ON_CPU && !t->device_id && t->ndim == 2);
		check_dims(t->shape, 3, 2);
		check_dims(t->strides, 6, 3);
	}
	m->deleter(m);
	ck_assert_int_eq(deletions, 0);
	legacy->deleter(legacy);
	ck_assert_int_eq(deletions, 1);
}
END_TEST

START_TEST(dtypes_have_the_specified_codes_both_ways)
{
	static const struct {
		enum lt_dtype dtype;
		uint8_t code, bits;
	} table[] = {
		{ LT_I8, 0, 8 },	   { LT_I16, 0, 16 },	      { LT_I32, 0, 32 },
		{ LT_I64, 0, 64 },	   { LT_U8, 1, 8 },	      { LT_U16, 1, 16 },
		{ LT_U32, 1, 32 },	   { LT_U64, 1, 64 },	      { LT_F16, 2, 16 },
		{ LT_F32, 2, 32 },	   { LT_F64, 2, 64 },	      { LT_BF16, 4, 16 },
		{ LT_C64, 5, 64 },	   { LT_C128, 5, 128 },	      { LT_BOOL, 6, 8 },
		{ LT_F8_E4M3, 10, 8 },	   { LT_F8_E4M3FNUZ, 11, 8 }, { LT_F8_E5M2, 12, 8 },
		{ LT_F8_E5M2FNUZ, 13, 8 }, { LT_F8_E8M0, 14, 8 },     { LT_F6_E2M3, 15, 6 },
		{ LT_F6_E3M2, 16, 6 },	   { LT_F4, 17, 4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		struct lt_tensor *t =
			MAKE(lt_tensor_new, LAYOUT(table[i].dtype, 3, 8), (struct lt_device){ 0 });
		struct DLManagedTensorVersioned *m = export_dlpack(t, NULL);
		int lanes = table[i].dtype == LT_F4 ? 2 : 1;
		struct lt_tensor *back;

		ck_assert(m->tensor.dtype.code == table[i].code &&
			  m->tensor.dtype.bits == table[i].bits);
		ck_assert(m->tensor.dtype.lanes == lanes && !m->flags);
		check_dims(m->tensor.shape, 3, 8 / lanes);
		check_dims(m->tensor.strides, 8 / lanes, 1);
		back = MAKE(lt_dlpack_import, m);
		ck_assert_int_eq(lt_tensor_dtype(back), table[i].dtype);
		ck_assert_ptr_eq(data_of(back), data_of(t));
		check_dims(lt_tensor_shape(back), 3, 8);
		check_dims(lt_tensor_strides(back), 8, 1);
	}
}
END_TEST

START_TEST(scalars_and_empty_tensors_go_both_ways)
{
	struct lt_tensor *t = over_numbers(LAYOUT(LT_I32, 4, 6), 0);
	struct lt_tensor *scalar = MAKE(lt_dlpack_import, export_dlpack(part(t, "[1, 2]"), NULL));
	struct DLManagedTensorVersioned *empty = export_dlpack(part(t, "[:0]"), NULL);

	ck_assert(!lt_tensor_rank(scalar) && *(int32_t *)data_of(scalar) == 8);
	ck_assert_ptr_null(empty->tensor.data);
	check_dims(lt_tensor_shape(MAKE(lt_dlpack_import, empty)), 0, 6);
}
END_TEST

START_TEST(a_write_to_a_lent_mapping_changes_nothing_else)
{
	struct DLManagedTensorVersioned *m;
	struct lt_tensor *lazy, *mapped;

	save("a.npy", npy_blob("<i4", false, "(4, 6)", numbers, sizeof(numbers)));
	lazy = keep(open_tensor("a.npy", "data", NULL));
	mapped = MAKE(lt_tensor_map, lazy, 0);
	m = export_dlpack(part(mapped, "[1:, 2]"), NULL);
	ck_assert(!m->flags && *(int32_t *)m->tensor.data == 8);
	*(int32_t *)m->tensor.data = -1;
	check_bytes(data_of(mapped), numbers, sizeof(numbers));
	check_bytes(data_of(MAKE(lt_tensor_load, lazy, NULL)), numbers, sizeof(numbers));

	drop_kept();
	ck_assert_int_eq(unlink("a.npy"), 0);
	ck_assert_int_eq(*(int32_t *)m->tensor.data, -1);
	m->deleter(m);
}
END_TEST

START_TEST(a_mapping_of_a_changed_file_is_not_lent)
{
	struct DLManagedTensorVersioned *m;
	struct lt_tensor *mapped;

	save("a.npy", npy_blob("<i4", false, "(24,)", numbers, sizeof(numbers)));
	mapped = MAKE(lt_tensor_map, keep(open_tensor("a.npy", "data", NULL)), 0);
	ck_assert_int_eq(truncate("a.npy", 0), 0);
	FAILS(lt_dlpack_export(&m, mapped, NULL, &err), -ESTALE, "a.npy");
}
END_TEST

START_TEST(read_only_memory_stays_so)
{
	struct lt_tensor *t = over_numbers(LAYOUT(LT_I32, 24), LT_WRAP_READ_ONLY);
	struct DLManagedTensorVersioned *m = export_dlpack(t, NULL);
	struct DLManagedTensor *legacy;

	ck_assert_uint_eq(m->flags, DL_READ_ONLY);
	ck_assert(!lt_tensor_is_writable(MAKE(lt_dlpack_import, m)));
	FAILS(lt_dlpack_export_legacy(&legacy, t, NULL, &err), -ENOTSUP, "read-only");
}
END_TEST

START_TEST(what_cannot_be_lent_is_refused)
{
	struct lt_tensor *odd =
		MAKE(lt_tensor_wrap, (char *)numbers + 2, 8, LAYOUT(LT_I32, 2), NULL);
	struct DLManagedTensorVersioned *m;

	save("a.npy", npy_blob("<i4", false, "(24,)", numbers, sizeof(numbers)));
	FAILS(lt_dlpack_export(&m, keep(open_tensor("a.npy", "data", NULL)), NULL, &err), -ENODATA,
	      "lazy");
	FAILS(lt_dlpack_export(&m, odd, NULL, &err), -ENOTSUP, "not aligned");
	FAILS(lt_dlpack_export(&m, over_numbers(LAYOUT(LT_Q8_0, 32), 0), NULL, &err), -ENOTSUP,
	      "no Q8_0");
	FAILS(lt_dlpack_export(&m, odd, OPTS(lt_dlpack_opts, .flags = 4), &err), -EINVAL, "flag");
}
END_TEST

START_TEST(an_import_is_deleted_once_with_its_last_view)
{
	struct DLManagedTensorVersioned m = offer();
	struct lt_tensor *t, *column;

	m.tensor.byte_offset = 4;
	m.tensor.strides = _i ? DIMS(1, 4) : NULL;
	t = MAKE(lt_dlpack_import, &m);
	ck_assert(lt_tensor_is_writable(t));
	column = lt_tensor_ref(part(t, "[:, 2]"));
	drop_kept();
	check_bytes(data_of(MAKE(lt_tensor_load, column, NULL)),
		    _i ? (int32_t[]){ 9, 10 } : (int32_t[]){ 3, 6 }, 8);
	ck_assert_int_eq(deletions, 0);
	lt_tensor_unref(column);
	ck_assert_int_eq(deletions, 1);
}
END_TEST

START_TEST(a_legacy_import_needs_no_deleter_and_ignores_unused_strides)
{
	struct DLManagedTensor m = { .tensor = offer().tensor };

	m.tensor.shape = DIMS(1, 3);
	m.tensor.strides = DIMS(-7, 2);
	check_bytes(data_of(MAKE(lt_tensor_load, MAKE(lt_dlpack_import_legacy, &m), NULL)),
		    (int32_t[]){ 0, 2, 4 }, 12);
	drop_kept();
}
END_TEST

#define REFUSED(change, code, text) \
	(m = offer(), (change), FAILS(lt_dlpack_import(&t, &m, &err), code, text))

START_TEST(a_refused_import_stays_the_callers)
{
	struct DLManagedTensorVersioned m;
	struct lt_tensor *t;

	REFUSED(m.major = 2, -ENOTSUP, "DLPack 2.9");
	REFUSED(m.tensor.device_type = ON_OPENCL, -ENOTSUP, "type 4");
	REFUSED((m.tensor.device_type = ON_CUDA, m.tensor.device_id = -1), -EINVAL,
		"cannot import");
	REFUSED(m.tensor.dtype.bits = 24, -ENOTSUP, "24 bits");
	REFUSED(m.tensor.dtype.lanes = 2, -ENOTSUP, "2 lanes");
	REFUSED((m.tensor.dtype.code = 17, m.tensor.dtype.bits = 4, m.flags = DL_PADDED), -ENOTSUP,
		"padded");
	REFUSED((m.tensor.dtype.code = 17, m.tensor.dtype.bits = 4, m.tensor.dtype.lanes = 2,
		 m.tensor.strides = DIMS(1, 2)),
		-ENOTSUP, "not in rows");
	REFUSED(m.tensor.strides = DIMS(3, -1), -ENOTSUP, "negative stride");
	REFUSED(m.tensor.strides = DIMS(INT64_MAX, 1), -EINVAL, "cannot import");
	REFUSED(m.tensor.shape = DIMS(2, -3), -EINVAL, "cannot import");
	REFUSED(m.tensor.shape = NULL, -EINVAL, "needs a shape");
	REFUSED(m.tensor.ndim = -1, -EINVAL, "needs a shape");
	REFUSED(m.tensor.data = NULL, -EINVAL, "needs 24 bytes");
	ck_assert_int_eq(deletions, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_view_is_lent_in_place_until_both_forms_are_deleted);
	tcase_add_test(tests, dtypes_have_the_specified_codes_both_ways);
	tcase_add_test(tests, scalars_and_empty_tensors_go_both_ways);
	tcase_add_test(tests, a_write_to_a_lent_mapping_changes_nothing_else);
	tcase_add_test(tests, a_mapping_of_a_changed_file_is_not_lent);
	tcase_add_test(tests, read_only_memory_stays_so);
	tcase_add_test(tests, what_cannot_be_lent_is_refused);
	tcase_add_loop_test(tests, an_import_is_deleted_once_with_its_last_view, 0, 2);
	tcase_add_test(tests, a_legacy_import_needs_no_deleter_and_ignores_unused_strides);
	tcase_add_test(tests, a_refused_import_stays_the_callers);
}
