/* SPDX-License-Identifier: MIT */
/* A PEFT LoRA adapter, as it is applied to a plan. */
#ifndef MERGE_ADAPTER_H
#define MERGE_ADAPTER_H

#include "merge/lora-config.h"

/* The tensors that an adapter can have for one module. */
enum lora_part {
	LORA_A,
	LORA_B,
	LORA_EMBEDDING_A,
	LORA_EMBEDDING_B,
	LORA_BIAS,
	LORA_MAGNITUDES,
	LORA_PARTS,
};

/* Names are those of the model that PEFT had, without its wrappers. */
struct adapter {
	const struct input *input;
	struct lora_config config;
	struct lora {
		char *module;
		struct lt_tensor *parts[LORA_PARTS];
	} * loras;
	size_t lora_count;
	struct whole {
		char *name;
		struct lt_tensor *tensor; /* which takes the place of the base's */
	} * wholes;
	size_t whole_count;
	json_t *prefixes; /* the set of the first words of the base's names; borrowed */
};

/* adapter-names.c */

void adapter_read(struct adapter *a, struct plan *plan, const struct input *input);
void adapter_destroy(struct adapter *a);
json_t *first_words(const struct plan *plan);
/* The member that the adapter calls @module and then @ending, or NULL. */
struct member *adapter_find(const struct adapter *a, const struct plan *plan, const char *module,
			    const char *ending);

/* lora.c. Adds the adapter's updates to the members, once those have all their first terms. */
void plan_loras(struct plan *plan, const struct adapter *a);

/* embeddings.c. A language model's head is often the same tensor as its embeddings. */

struct embeddings {
	size_t input, head; /* members; SIZE_MAX for one that was not found */
	int64_t rows; /* that they have in the base */
	bool tied, can_untie;
	bool head_implied; /* the base does not store it */
};

/* Before any adapter is applied. Gives a tied head a member, if it has none. */
void embeddings_find(struct embeddings *e, struct plan *plan, const struct adapter *adapters,
		     size_t count);
/* After all of them. Keeps the tie if both have changed alike, and otherwise ends it. */
void embeddings_settle(const struct embeddings *e, struct plan *plan);
/* Exits unless --untie has been given. */
void require_untie(const struct plan *plan, const struct member *a, const struct member *b);

#endif
