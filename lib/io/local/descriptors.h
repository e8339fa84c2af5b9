/* SPDX-License-Identifier: MIT */
/* The descriptor cache, as disk.c uses it. Others go by lt_disk_acquire(). */
#ifndef LT_IO_DESCRIPTORS_H
#define LT_IO_DESCRIPTORS_H

#include "io/local/disk.h"

int lt_descriptors_of(struct lt_descriptors **out, struct lt_context *ctx, struct lt_error *err);

/* For a new disk. Takes over @fd. */
void lt_descriptor_keep(struct lt_disk *disk, int fd);
/* For a disk that is being freed. */
void lt_descriptor_drop(struct lt_disk *disk);

/*
 * Returns the descriptor, open until lt_disk_release(); or -1 if it is closed and @spare is too.
 * Takes over @spare.
 */
int lt_descriptor_claim(struct lt_disk *disk, int spare);

#endif
