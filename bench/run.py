"""The benchmark: the library, its peers and the hardware's ceilings, side by side, as Markdown."""

import argparse
import platform
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import chart
import suite_arrow as arrow
import suite_buckets as buckets
import suite_budget as budget
import suite_checkpoints as checkpoints
import suite_compute as compute
import suite_crops as crops
import suite_dataset as dataset
import suite_dcp as dcp
import suite_dcp_convert as dcp_convert
import suite_documents as documents
import suite_drop_in as drop_in
import suite_growth as growth
import suite_jobs as jobs
import suite_jvm as jvm
import suite_load as load
import suite_merge as merge
import suite_mixtures as mixtures
import suite_models as models
import suite_python as python
import suite_python_tensors as python_tensors
import suite_remote as remote
import suite_samples as samples
import suite_small as small
import suite_store as store
import suite_streamer as streamer
from race import BUILD, CORES
from targets import times, verdicts

SUITES: dict[str, Callable[[Path, int], None]] = {
    "warm": load.warm_load,
    "cold": load.cold_load,
    "cast": load.cast_load,
    "slices": load.shares,
    "npz": load.deflated,
    "open": load.opening,
    "memory": load.memory,
    "torch": checkpoints.pytorch,
    "vocabulary": checkpoints.vocabulary,
    "quants": checkpoints.dequantising,
    "scaled": checkpoints.scaled,
    "onnx": checkpoints.onnx_models,
    "dcp-convert": dcp_convert.converting,
    "stats": compute.statistics,
    "ops": compute.operations,
    "matmul": compute.products,
    "rows": dataset.wide_rows,
    "short-rows": dataset.short_rows,
    "cold-rows": dataset.cold_rows,
    "windows": dataset.windows,
    "documents": documents.token_shards,
    "sparse": dataset.sparse,
    "arrow": arrow.packed,
    "mixtures": mixtures.mixtures,
    "crops": crops.warm_crops,
    "cold-crops": crops.cold_crops,
    "shards": samples.shards,
    "samples": samples.warm_files,
    "cold-samples": samples.cold_files,
    "save": store.saving,
    "checksums": store.checksums,
    "pack": store.packing,
    "writer": merge.writing,
    "merge": merge.sums,
    "lora": merge.adapters,
    "dcp-read": dcp.reading,
    "dcp-save": dcp.saving,
    "remote": remote.reading,
    "packed-link": remote.packed_link,
    "python": python.package,
    "python-tensors": python_tensors.calls,
    "python-small": small.small_calls,
    "python-sizes": small.small_sizes,
    "jobs": jobs.everyday,
    "jvm": jvm.jar,
    "mapped": models.mapped,
    "transformers": models.first_token,
    "drop-in-small": drop_in.small,
    "drop-in-large": drop_in.large,
    "streamer": streamer.streaming,
    "acquires": budget.acquires,
    "budget": budget.generation,
    "tensors": growth.many_tensors,
    "bytes": growth.many_bytes,
    "uploads": buckets.uploads,
    "bucket-rows": buckets.batches,
    "gpu": load.gpu,
}


def describe_machine() -> None:
    cpu = Path("/proc/cpuinfo").read_text().partition("model name")[2].split("\n")[0].strip("\t: ")
    peers = [
        "numpy",
        "torch",
        "jax",
        "safetensors",
        "transformers",
        "datasets",
        "gguf",
        "compressed-tensors",
        "autoawq",
        "gptqmodel",
        "runai-model-streamer",
        "boto3",
        "fastsafetensors",
        "litdata",
        "ztensor",
        "flashpack",
        "zipnn",
    ]
    found = [f"{d.name} {d.version}" for name in peers for d in metadata.distributions(name=name)]
    print(f"{CORES} cores of {cpu}, Linux {platform.release()}; {', '.join(found)}.\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--data",
        type=Path,
        default=BUILD / "data",
        help="needs 65 GB, or 25 without bytes",
    )
    args = parser.parse_args()

    describe_machine()
    for name in args.only:
        print(f"### {SUITES[name].__doc__}\n", flush=True)
        SUITES[name](args.data, args.rounds)
    print("### Targets\n\n| work | target | measured | |\n|---|---:|---:|---|")
    print("\n".join(verdicts))
    if chart.update(times, CORES):
        print(f"\n{chart.FIGURES} and {chart.CHART} now have this run's headline figures.")


if __name__ == "__main__":
    main()
