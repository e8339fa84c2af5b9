"""A folder of Hugging Face's datasets, in a bucket."""

from pathlib import Path

import lazytensor as lt
import numpy as np
import pytest


@pytest.mark.parametrize("shuffle", [True, "blocks"])
def test_a_saved_dataset_gives_batches_from_a_bucket(s3, shuffle):
    datasets = pytest.importorskip("datasets")
    rng = np.random.default_rng(0)
    rows = [rng.integers(999, size=n).tolist() for n in rng.integers(0, 99, 5000)]
    datasets.Dataset.from_dict({"ids": rows}).save_to_disk("ds", num_shards=2)
    for path in Path("ds").iterdir():
        s3.put(str(path), path)
    field = lt.Field(s3.url("ds"), "ids", packed=True)
    batches = list(lt.Loader({"ids": field}, 500, shuffle, index_key="i"))
    assert len(batches) == 10
    for batch in batches:
        assert batch["ids"].tolist() == [token for i in batch["i"] for token in rows[i]]
