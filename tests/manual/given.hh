// SPDX-License-Identifier: MIT
/*
 * What the examples take for granted, for check-c++.sh. Each is compiled in a namespace that is
 * named for its page, where a name can have another type than the usual one.
 */
#include <inttypes.h>
#include <lazytensor/lazytensor.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern int ret;
extern lt_error err;
extern const char *path, *names[];
extern size_t count, n;
extern uint32_t rank, world;
extern lt_device gpu;
extern void *stream, *data;
extern lt_tensor *tensor, *t, *lazy, *view, *x, *a, *b, *w, *mine, *dest, *best, *weight, *bias;
extern lt_tensor *images, *labels, *tokens, *offsets, **weights, **shards;
extern lt_file *file;
extern lt_load *load;
extern lt_load_item *items;
extern lt_dataset *dataset, *web, *code;
extern lt_loader *loader;
extern lt_batch *batch;
extern lt_save *save;
extern lt_comm *comm;
extern lt_streamer *streamer;

int use(...), train(...), apply(...), consume(...), route(...), add_token(...), embed_from(...);
int compute_next(...), forward_and_backward(), update_weights(), launch_my_kernel(...);

namespace README_md
{
extern size_t index;
}

namespace guide_checkpoints_md
{
extern lt_save_item *items;
}

namespace lt_appender_open_3
{
extern lt_tensor *batch;
}

namespace lt_batch_origins_3
{
extern lt_tensor **images, **masks;
}

namespace lt_batch_tensor_3
{
extern int64_t correct, *predicted, *answers;
}

namespace lt_comm_new_3
{
enum MPI_Comm { MPI_COMM_WORLD };
extern int MPI_COMM_TYPE_SHARED, MPI_INFO_NULL, MPI_BYTE;
int MPI_Comm_rank(MPI_Comm, int *), MPI_Comm_size(MPI_Comm, int *), MPI_Comm_split_type(...);
int MPI_Abort(...), MPI_Bcast(...);
}

namespace lt_file_load_into_3
{
extern float *wte, *ln1w, *qkvw;
extern int V, C, L;
}

namespace lt_file_save_3
{
extern lt_save_item *items;
}

namespace lt_file_tensor_3
{
extern uint64_t total;
}

namespace lt_loader_save_3
{
extern FILE *file;
extern uint8_t state[LT_LOADER_STATE_MAX];
}

namespace lt_save_query_3
{
extern lt_save_opts opts;
}

namespace lt_save_start_3
{
extern lt_save_item *items;
}

namespace lt_streamer_acquire_3
{
enum { TOP_K = 2 };
extern size_t chosen[TOP_K];
extern lt_tensor **expert;
}

namespace lt_streamer_new_3
{
enum { WEIGHTS = 1 };
extern lt_group *layers;
extern size_t passes;
}

namespace lt_tensor_alloc_3
{
extern lt_workspace *workspace;
extern lt_compute_opts opts;
extern lt_layout layout;
extern int layers;
}

namespace lt_writer_open_3
{
extern lt_tensor *batch;
extern int64_t rows;
}
