/* SPDX-License-Identifier: MIT */
/* The parts of driver-probe. Each runs with the first GPU current, and prints several figures. */
#ifndef PROBES_H
#define PROBES_H

#include <stdbool.h>

#include "../driver.h"

extern bool on_fake;
/* The most memory that one measurement takes. It is small on the fake driver. */
extern size_t most_bytes;
/* How long a stream is kept busy. */
extern double busy_seconds;

void probe_costs(const char *path);
void probe_copies(const char *path);
void probe_waits(const char *path);
void probe_bystanders(const char *path);
void probe_streams(const char *path);
void probe_reads(const char *path);
void probe_mappings(const char *path);
void probe_fork(const char *path);

/* Untouched anonymous memory, on a huge page's boundary, with madvise(@advice). Never freed. */
char *new_pages(size_t size, int advice);
void register_pages(void *pages, size_t size);
/* Touched huge pages, registered as the library's staging is. */
char *new_registered_pages(size_t size);

/* Gets ready for first_launch(), which has the library load its kernels, and queues one. */
void before_first_launch(void);
void first_launch(void);

#endif
