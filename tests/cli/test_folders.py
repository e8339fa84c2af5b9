import json

import numpy as np
import pytest
from oracle import describe_array
from safetensors.numpy import save_file

ONE, TWO = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
A, B, C = np.arange(3.0), np.arange(4.0), np.arange(5.0)
EXPECTED = {"a": describe_array(A), "b": describe_array(B)}


@pytest.fixture
def folder(tmp_path):
    save_file({"a": A}, tmp_path / ONE, {"format": "pt"})
    save_file({"b": B}, tmp_path / TWO, {"format": "pt"})
    (tmp_path / "config.json").write_text("{}")
    return tmp_path


def write_index(folder, weight_map, **options):
    path = folder / "model.safetensors.index.json"
    text = json.dumps({"metadata": {"total_size": 56}, "weight_map": weight_map}, indent=2)
    path.write_text(text, **options)
    return path


@pytest.mark.parametrize("options", [{}, {"encoding": "utf-8-sig"}, {"newline": "\r\n"}])
def test_an_index_opens_by_folder_or_by_name(each_way, folder, options, monkeypatch):
    index = write_index(folder, {"b": TWO, "a": ONE}, **options)
    monkeypatch.chdir(folder)
    for path in (folder, index, ".", index.name):
        assert each_way.hashes(path) == EXPECTED
    assert each_way.json("ls", folder)["metadata"] == {"total_size": 56, "format": "pt"}


@pytest.mark.parametrize(("owner", "value"), [(ONE, A), (TWO, C)])
def test_the_index_decides_which_files_and_which_copy(tool, folder, owner, value):
    save_file({"a": A, "one": A}, folder / ONE)
    save_file({"a": C, "b": B, "unlisted": C}, folder / TWO)
    save_file({"stale": A}, folder / "consolidated.safetensors")
    write_index(folder, {"a": owner, "b": TWO, "one": ONE})
    arrays = {"a": value, "b": B, "one": A, "unlisted": C}
    assert tool.hashes(folder) == {name: describe_array(a) for name, a in arrays.items()}


def test_absent_and_ambiguous_names_spoil_only_themselves(tool, folder):
    save_file({"a": A, "twice": A}, folder / ONE)
    save_file({"b": B, "twice": B}, folder / TWO)
    write_index(folder, {"a": ONE, "b": TWO, "ghost": ONE})
    assert tool.hashes(folder, status=1) == EXPECTED
    assert f"'ghost': the index puts it in {ONE}, which does not have it" in tool.refusal(folder)
    assert "'twice': several shards have it" in tool.refusal(folder)


def test_a_hugging_face_cache(tool, folder):
    write_index(folder, {"a": ONE, "b": TWO})
    files = list(folder.iterdir())
    repository = folder / "models--org--name"
    snapshot = repository / "snapshots" / "abc123"
    for path in (snapshot, repository / "blobs", repository / "refs"):
        path.mkdir(parents=True)
    (repository / "refs" / "main").write_text("abc123")
    for number, file in enumerate(files):
        file.rename(repository / "blobs" / str(number))
        (snapshot / file.name).symlink_to(f"../../blobs/{number}")
    for path in (repository, snapshot, snapshot / "model.safetensors.index.json"):
        assert tool.hashes(path) == EXPECTED


def test_shards_without_an_index(tool, folder):
    assert tool.hashes(folder) == EXPECTED
    (folder / TWO).rename(folder / TWO.replace("00002-of", "00000-of"))
    assert "need their index" in tool.refusal(folder)
    (folder / TWO.replace("00002-of", "00000-of")).unlink()
    assert f"the shard {TWO} is missing" in tool.refusal(folder)


def test_one_model_among_other_files(tool, tmp_path):
    assert "no shard index and no tensor file" in tool.refusal(tmp_path)
    (tmp_path / "README.md").write_text("A model.")
    save_file({"a": A, "b": B}, tmp_path / "weights")
    assert tool.hashes(tmp_path) == EXPECTED

    (tmp_path / "weights").rename(tmp_path / "model.safetensors")
    (tmp_path / "._model.safetensors").write_bytes(b"\0\5\x16\7")
    (tmp_path / "pytorch_model.bin").write_bytes(b"\x80\x02")
    np.save(tmp_path / "mean.npy", C)
    assert tool.hashes(tmp_path) == EXPECTED
    (tmp_path / "model.safetensors").rename(tmp_path / "one.safetensors")
    (tmp_path / "pytorch_model.bin").unlink()
    assert tool.hashes(tmp_path) == EXPECTED
    save_file({"a": C}, tmp_path / "other.safetensors")
    assert "several models (one.safetensors, other.safetensors)" in tool.refusal(tmp_path)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("gone.safetensors", "the shard gone.safetensors is missing"),
        (f"../{TWO}", "not a file inside the index's folder"),
        (f"/{TWO}", "not a file inside the index's folder"),
        (3, "no file name for 'b'"),
        ("config.json", "config.json: JSON text, not a tensor file"),
    ],
)
def test_bad_shard_names(tool, folder, file, cause):
    write_index(folder, {"a": ONE, "b": file})
    assert cause in tool.refusal(folder)


def test_bad_index_text(tool, folder):
    index = write_index(folder, {"a": ONE, "b": TWO}, encoding="utf-16")
    assert "must be saved as UTF-8" in tool.refusal(index)
    index.write_text(f'{{"weight_map": {{\n"a": "{ONE}",\n}}}}')
    assert "invalid JSON at line 3" in tool.refusal(index)
    index.write_text(f'{{"weight_map": {{"a": "{ONE}", "a": "{TWO}"}}}}')
    assert "duplicate object key" in tool.refusal(index)
    for start in ("// a note\n", "```json\n"):
        index.write_text(start + '{"weight_map": {}}')
        assert "must be plain JSON" in tool.refusal(index)
    assert "not a shard index" in tool.refusal(folder / "config.json")
