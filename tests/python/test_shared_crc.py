"""The CRC-32 of a PyTorch storage that several tensors are views of."""

from pathlib import Path

import lazytensor
import pytest
from arrays import same

COUNT = 3_000_000

LAYOUTS = {
    "end to end": lambda flat: {"a": flat[:1000], "b": flat[1000:]},
    "with a gap": lambda flat: {"a": flat[:1000], "b": flat[2000:]},
    "overlapping": lambda flat: {"a": flat[: COUNT - 5], "b": flat[5:]},
    "strided": lambda flat: {"a": flat[::2], "b": flat[1::2]},
    "one small part": lambda flat: {"a": flat[10:20]},
}


def write(torch, layout, damaged):
    tensors = LAYOUTS[layout](torch.arange(COUNT, dtype=torch.float32))
    torch.save(tensors, "flat.pt")
    if damaged:
        with Path("flat.pt").open("r+b") as file:
            file.seek(2 * COUNT)
            byte = file.read(1)[0]
            file.seek(2 * COUNT)
            file.write(bytes([byte ^ 1]))
    return {name: tensor.numpy() for name, tensor in tensors.items()}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sound_views_load_and_save(torch, layout):
    wanted = write(torch, layout, damaged=False)
    same(lazytensor.load("flat.pt"), wanted)
    wide = {name: array.astype("f8") for name, array in wanted.items()}
    same(lazytensor.load("flat.pt", dtype="f64"), wide)
    lazytensor.save(lazytensor.open("flat.pt"), "copy.safetensors")
    same(lazytensor.load("copy.safetensors"), wanted)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_damage_anywhere_in_the_storage_fails_every_view(torch, layout):
    wanted = write(torch, layout, damaged=True)
    with pytest.raises(ValueError, match="CRC"):
        lazytensor.load("flat.pt")
    for name in wanted:
        with pytest.raises(ValueError, match="CRC"):
            lazytensor.open("flat.pt")[name].load()
    with pytest.raises(ValueError, match="CRC"):
        lazytensor.save(lazytensor.open("flat.pt"), "copy.safetensors")
    assert lazytensor.load("flat.pt", verify=False)["a"][0] == wanted["a"][0]


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def test_a_storage_is_read_for_its_crc_only_once_and_never_for_a_slice(torch):
    write(torch, "end to end", damaged=False)
    file = lazytensor.open("flat.pt")
    before = bytes_read()
    file["b"][:10].load()
    assert bytes_read() - before < COUNT
    for _ in range(3):
        file["a"].load()
    assert bytes_read() - before < 5 * COUNT
    lazytensor.load("flat.pt")
    assert bytes_read() - before < 9 * COUNT


def test_slices_that_cover_a_member_are_checked_together(torch):
    write(torch, "end to end", damaged=True)
    file = lazytensor.open("flat.pt")
    parts = {"a": file["a"][:], "b": file["b"][:70], "c": file["b"][70:]}
    with pytest.raises(ValueError, match="CRC"):
        lazytensor.load(parts)
