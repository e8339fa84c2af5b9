/* SPDX-License-Identifier: MIT */
/* Timing the way to a remote file, with bare requests that no cache takes part in. */
#ifndef LT_IO_REMOTE_MEASURE_H
#define LT_IO_REMOTE_MEASURE_H

#include <lazytensor/file.h>

#include "io/source.h"

/* Fills in a zeroed @out. @file is remote, or NULL for the client alone. Messages name the file. */
int lt_remote_measure(struct lt_link_stats *out, struct lt_source *file, struct lt_error *err);

#endif
