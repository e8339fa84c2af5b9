/* SPDX-License-Identifier: MIT */
/* Threads that share one small context and its open files, and take trips at random. */
#ifndef CROWD_H
#define CROWD_H

#include "scenario.h"

/* Writes and opens every subject, and starts the threads. */
void gather_crowd(enum lt_engine engine);
/* One trip among theirs, on this thread. */
void join_in(unsigned int *seed);
/* Waits until each has taken @trips, and asserts that loads were cancelled and nothing leaked. */
void disperse_crowd(size_t trips);

#endif
