/* SPDX-License-Identifier: MIT */
/* A tensor's values in nested brackets. */
#ifndef GRID_H
#define GRID_H

#include "args.h"

/* Whether @t is so large that only the edges of its dimensions are printed. */
bool is_elided(const struct lt_tensor *t, const struct args *args);
/* Prints @heading and the values, as JSON or as aligned text, once they have been read. */
void print_grid(struct lt_tensor *t, const struct args *args, const char *heading);

#endif
