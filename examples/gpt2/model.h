/* SPDX-License-Identifier: MIT */
/* GPT-2's arithmetic, on whichever device its weights are. It knows nothing of streaming. */
#ifndef MODEL_H
#define MODEL_H

#include <lazytensor/lazytensor.h>

typedef struct lt_tensor *tensor;

/* The weights that both ends of the model use, and those of a block. A bias follows its weight. */
enum { TOKENS, POSITIONS, LAST_NORM, OUTER_WEIGHTS = LAST_NORM + 2 };
enum { NORM_1, QKV = 2, MERGE = 4, NORM_2 = 6, UP = 8, DOWN = 10, BLOCK_WEIGHTS = 12 };

extern struct lt_error err;
/* The context and the stream that all the work is done on. */
extern struct lt_compute_opts compute;
/* The most that the results of one of the steps below have taken, with its input. */
extern uint64_t activation_bytes;

/* Ends the program on an error. */
void check(int ret);

/* The steps of a pass. Each takes over @x, and returns a tensor that the caller owns. */
tensor embed(tensor x, const tensor *outer);
tensor block(tensor x, const tensor *weights, int64_t heads);
tensor unembed(tensor x, const tensor *outer);

/* The likeliest token to follow position @at. */
int64_t predict(tensor logits, int64_t at);

#endif
