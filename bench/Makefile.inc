# SPDX-License-Identifier: MIT
EXTRA_DIST += bench/batches.py bench/data.py bench/data_scaled.py bench/demo.py bench/kit bench/ops.py bench/peers.py \
	bench/race.py bench/run.py bench/suite_compute.py bench/suite_dataset.py \
	bench/drop_in.py bench/suite_drop_in.py \
	bench/suite_growth.py bench/gpu_check.py bench/gpu_loaders.py \
	bench/storers.py bench/suite_checkpoints.py bench/suite_load.py bench/suite_models.py bench/suite_store.py \
	bench/ours.py bench/suite_python.py bench/suite_streamer.py bench/targets.py
EXTRA_DIST += bench/chart.py bench/headlines.json
EXTRA_DIST += bench/dcp_converters.py bench/suite_dcp_convert.py
EXTRA_DIST += bench/jobs.py bench/suite_jobs.py
EXTRA_DIST += bench/suite_python_tensors.py bench/suite_small.py bench/tensor_calls.py
EXTRA_DIST += bench/documents.py bench/suite_documents.py
EXTRA_DIST += bench/arrow_batches.py bench/suite_arrow.py
EXTRA_DIST += bench/dcp_ranks.py bench/suite_dcp.py
EXTRA_DIST += bench/mixers.py bench/suite_mixtures.py
EXTRA_DIST += bench/croppers.py bench/suite_crops.py
EXTRA_DIST += bench/sample_files.py bench/suite_samples.py
EXTRA_DIST += bench/mergers.py bench/suite_merge.py
EXTRA_DIST += bench/buckets.py bench/suite_buckets.py
EXTRA_DIST += bench/remote_loads.py bench/suite_remote.py
EXTRA_DIST += bench/models.py bench/offload.py bench/suite_budget.py
EXTRA_DIST += bench/Jvm.java bench/suite_jvm.py

noinst_PROGRAMS += bench/batches bench/ops bench/ours bench/probe bench/sample
bench_batches_LDADD = liblazytensor.la
bench_ops_LDADD = liblazytensor.la
bench_ours_SOURCES = bench/ours.c bench/bench.h bench/ours.h
bench_ours_LDADD = liblazytensor.la
bench_probe_LDADD = $(URING_LIBS)
bench_sample_LDADD =
noinst_PROGRAMS += bench/acquires bench/streamer
bench_acquires_LDADD = liblazytensor.la
bench_streamer_LDADD = liblazytensor.la
noinst_PROGRAMS += bench/jvm
bench_jvm_LDADD = liblazytensor.la

if URING
noinst_PROGRAMS += bench/seeks
bench_seeks_LDADD = $(URING_LIBS)
endif

if CUDA
noinst_PROGRAMS += bench/driver-probe bench/gpu bench/limit
bench_driver_probe_SOURCES = bench/driver/costs.c bench/driver/main.c bench/driver/memory.c \
	bench/driver/probes.h bench/driver/waits.c
bench_driver_probe_LDADD = liblazytensor.la
bench_gpu_SOURCES = bench/gpu.c bench/driver.h
bench_gpu_LDADD = liblazytensor.la
bench_limit_LDADD =
endif
