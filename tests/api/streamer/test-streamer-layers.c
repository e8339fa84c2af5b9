// SPDX-License-Identifier: MIT
/* Sorting tensors into layers by their names. */
#include "../../support/streamed.h"

static const char *const names[] = {
	"h.10.w",
	"wte",
	"h.2.mlp.experts.10.w",
	"h.2.mlp.0.w",
	"h.2.mlp.experts.9.w",
	"h.2.bias",
	"conv1.w2",
	"decoder/3/w",
	"h.2.mlp.experts.9.bias",
	"h.2.shared_experts.0.w",
	"h.1",
};
static struct lt_tensor *tensors[ARRAY_SIZE(names)];

static void open_tensors(void)
{
	struct lt_save_item items[ARRAY_SIZE(names)];
	static char bytes[ARRAY_SIZE(names)][16];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		items[i] = (struct lt_save_item){
			.name = names[i],
			.tensor = MAKE(lt_tensor_wrap, bytes[i], 16, LAYOUT(LT_U8, 16), NULL),
		};
	OK(lt_file_save("m.safetensors", items, ARRAY_SIZE(items), NULL, &err));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		tensors[i] = keep(open_tensor("m.safetensors", names[i], NULL));
}

START_TEST(layers_come_by_number_and_experts_are_on_demand)
{
	struct lt_group *layers;
	char text[512], *end = text;
	size_t count;

	open_tensors();
	OK(lt_group_by_layer(&layers, &count, tensors, ARRAY_SIZE(tensors), &err));
	for (const struct lt_group *g = layers; g < layers + count; g++) {
		for (size_t i = 0; i < g->count; i++)
			end += sprintf(end, "%s ", lt_tensor_name(g->tensors[i]).data);
		end += sprintf(end, g->flags == LT_GROUP_ON_DEMAND ? "?\n" : "\n");
	}
	ck_assert_str_eq(text, "wte conv1.w2 \n"
			       "decoder/3/w \n"
			       "h.1 \n"
			       "h.2.mlp.0.w h.2.bias h.2.shared_experts.0.w \n"
			       "h.2.mlp.experts.9.w h.2.mlp.experts.9.bias ?\n"
			       "h.2.mlp.experts.10.w ?\n"
			       "h.10.w \n");

	/* The default order brings in all but the three tensors of the experts. */
	OK(lt_streamer_new(&streamer, layers, count, OPTS(lt_streamer_opts, .budget = MiB), &err));
	free(layers);
	await_loaded((ARRAY_SIZE(names) - 3) * 16);
	OK(lt_streamer_hint(streamer, 5, &err));
	await_loaded((ARRAY_SIZE(names) - 2) * 16);
}
END_TEST

START_TEST(the_first_group_may_be_empty)
{
	struct lt_group *layers;
	size_t count;

	open_tensors();
	for (size_t given = 0; given < 2; given++) {
		OK(lt_group_by_layer(&layers, &count, tensors, given, &err));
		ck_assert(count == 1 + given && !layers[0].count && layers[given].count == given);
		free(layers);
	}
	tensors[1] = NULL;
	FAILS(lt_group_by_layer(&layers, &count, tensors, 2, &err), -EINVAL, "tensor 1 is NULL");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, stop_streamer);
	tcase_add_test(tests, layers_come_by_number_and_experts_are_on_demand);
	tcase_add_test(tests, the_first_group_may_be_empty);
}
