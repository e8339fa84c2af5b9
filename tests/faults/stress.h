/* SPDX-License-Identifier: MIT */
/* Threads that share one small context and its open files, and run random scenarios. */
#ifndef STRESS_H
#define STRESS_H

#include "scenario.h"

/* Writes and opens every input, and starts the threads. */
void start_stress(enum lt_engine engine);
/* Runs one scenario on this thread, with the context and files of the others. */
void run_random_scenario(unsigned int *seed);
/* Waits until each has run its @scenarios, and asserts that loads were cancelled and nothing
 * leaked. */
void finish_stress(size_t scenarios);

#endif
