"""An npz, as read front to back by programs that never look at its directory."""

import io
import shutil
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

MIB = 1 << 20
# ZipInputStream checks each member's sizes and CRC against its header.
JAVA = """
import java.io.*;
import java.util.zip.*;

class Members {
    public static void main(String[] paths) throws IOException {
        for (String path : paths)
            try (var zip = new ZipInputStream(new FileInputStream(path))) {
                for (ZipEntry entry; (entry = zip.getNextEntry()) != null;) {
                    var in = new CheckedInputStream(zip, new CRC32());
                    in.transferTo(OutputStream.nullOutputStream());
                    System.out.println(entry.getName() + " " + in.getChecksum().getValue());
                }
            }
    }
}
"""


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.fixture
def members(here):
    """The second header spans two write buffers, and the third member fills them all."""
    noise = np.random.default_rng(0).integers(0, 256, 34 * MIB, np.uint8)
    arrays = {"a": noise[: 4 * MIB - 192 - 16], "b": noise[:7], "c": noise, "d": noise[:0]}
    np.savez("in.npz", **arrays)
    return {f"{name}.npy": npy(array) for name, array in arrays.items()}


def by_local_headers(path):
    """As cnpy does, it has only the 32-bit sizes, and the next header must follow the data."""
    found = {}
    with Path(path).open("rb") as file:
        while file.read(4) == b"PK\3\4":
            flags, method, crc, stored, size, name, extra = struct.unpack(
                "<2xHH4xIIIHH", file.read(26)
            )
            name = file.read(name + extra)[:name].decode()
            found[name] = zlib.decompress(file.read(stored), -15) if method else file.read(stored)
            assert (flags & 8, crc, size) == (0, zlib.crc32(found[name]), len(found[name]))
    return found


@pytest.mark.parametrize("options", [[], ["--deflate"]])
def test_each_header_describes_its_member(tool, members, options):
    tool.ok("convert", "in.npz", "plain.npz", *options)
    tool.ok("convert", "in.npz", "packed.npz.ltz", *options)
    tool.ok("unpack", "packed.npz.ltz", "unpacked.npz")
    tool.ok("verify", "plain.npz")
    assert by_local_headers("plain.npz") == members == by_local_headers("unpacked.npz")
    with zipfile.ZipFile("plain.npz") as archive:
        assert options or archive.infolist()[1].header_offset == 4 * MIB - 16


@pytest.mark.skipif(not shutil.which("javac"), reason="there is no JDK")
def test_javas_zip_input_stream(tool, members):
    tool.ok("convert", "in.npz", "stored.npz")
    tool.ok("convert", "in.npz", "deflated.npz", "--deflate")
    Path("Members.java").write_text(JAVA)
    lines = subprocess.check_output(
        ["java", "Members.java", "stored.npz", "deflated.npz"], text=True
    )
    assert (
        lines.splitlines() == [f"{name} {zlib.crc32(data)}" for name, data in members.items()] * 2
    )
