/* SPDX-License-Identifier: MIT */
/* The whole of liblazytensor. Start with lazytensor(7). */
#ifndef LAZYTENSOR_H
#define LAZYTENSOR_H

#include <lazytensor/allocator.h>
#include <lazytensor/append.h>
#include <lazytensor/arrays.h>
#include <lazytensor/base.h>
#include <lazytensor/comm.h>
#include <lazytensor/compute.h>
#include <lazytensor/context.h>
#include <lazytensor/dataset.h>
#include <lazytensor/device.h>
#include <lazytensor/dlpack.h>
#include <lazytensor/dtype.h>
#include <lazytensor/file.h>
#include <lazytensor/load.h>
#include <lazytensor/loader.h>
#include <lazytensor/map.h>
#include <lazytensor/meta.h>
#include <lazytensor/mix.h>
#include <lazytensor/save.h>
#include <lazytensor/scan.h>
#include <lazytensor/share.h>
#include <lazytensor/sparse.h>
#include <lazytensor/stats.h>
#include <lazytensor/store.h>
#include <lazytensor/stream.h>
#include <lazytensor/streamer.h>
#include <lazytensor/tensor.h>
#include <lazytensor/version.h>
#include <lazytensor/view.h>
#include <lazytensor/writer.h>

#endif
