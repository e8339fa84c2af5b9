// SPDX-License-Identifier: MIT
package org.lazytensor;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.junit.jupiter.api.Assertions.*;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;

class SaveTest extends Fixtures {
    private byte[] tail(String name, int size) throws IOException {
        byte[] bytes = Files.readAllBytes(folder.resolve(name));
        return Arrays.copyOfRange(bytes, bytes.length - size, bytes.length);
    }

    @Test
    void savesValuesAndMetadata() throws IOException {
        Tensors.save(path("a.safetensors"), Map.of("wé", Tensor.of(new double[] {0, 1, 2})),
                new SaveOptions().dtype(DType.F32).metadata(Map.of("step", "7")));
        String file = new String(Files.readAllBytes(folder.resolve("a.safetensors")),
                StandardCharsets.UTF_8);
        assertTrue(file.contains("\"step\":\"7\"") && file.contains("\"wé\":{\"dtype\":\"F32\""));
        assertArrayEquals(bytesOf(counting(3)), tail("a.safetensors", 12));
    }

    @Test
    void checksumsCatchAFlippedBit() throws IOException {
        String path = path("a.safetensors");
        Tensors.save(path, Map.of("x", weight()));
        byte[] bytes = Files.readAllBytes(Path.of(path));
        bytes[bytes.length - 96] ^= 1;
        var time = Files.getLastModifiedTime(Path.of(path));
        Files.setLastModifiedTime(Files.write(Path.of(path), bytes), time);
        fails(IOException.class, "checksum", () -> TensorFile.open(path).load());
        try (TensorFile file = TensorFile.open(path, new OpenOptions().noVerify())) {
            assertEquals(Float.MIN_VALUE, file.tensor("x").toFloatArray()[0]);
        }
    }

    @Test
    void savesShardsAndArchives() throws IOException {
        Tensor weight = weight();
        Map<String, Tensor> tensors = Map.of("a", weight, "b", weight.transpose(0, 1));
        Tensors.save(path("shards") + "/", tensors,
                new SaveOptions().shardBytes(100).noChecksums());
        try (var files = Files.list(folder.resolve("shards"))) {
            assertEquals(3, files.count());
        }
        assertEquals(6, TensorFile.open(path("shards")).tensor("b").toFloatArray()[1]);

        Tensors.save(path("a.npz"), tensors, new SaveOptions().deflate());
        try (ZipFile zip = new ZipFile(path("a.npz"))) {
            ZipEntry entry = zip.getEntry("a.npy");
            byte[] npy = zip.getInputStream(entry).readAllBytes();
            assertEquals(ZipEntry.DEFLATED, entry.getMethod());
            assertEquals(ByteBuffer.wrap(bytesOf(counting(24))),
                    ByteBuffer.wrap(npy, npy.length - 96, 96));
        }
    }

    @Test
    void aBackgroundSaveHasTheValuesOfItsStart() throws IOException {
        int count = 1 << 21;
        for (long snapshot : new long[] {0, 1}) {
            CompletableFuture<Void> saved;
            try (Tensor x = Tensor.of(counting(count))) {
                saved = Tensors.saveAsync(path("x.npy"), Map.of("x", x),
                        new SaveOptions().snapshotBytes(snapshot));
                x.segment().setAtIndex(JAVA_FLOAT, count - 1, -1);
            }
            saved.join();
            assertArrayEquals(bytesOf(counting(count)), tail("x.npy", 4 * count));
        }
    }

    @Test
    void failuresAreReported() throws IOException {
        Map<String, Tensor> one = Map.of("x", weight());
        refused("x.txt", () -> Tensors.save(path("x.txt"), one));
        fails(FileNotFoundException.class, "absent", () -> Tensors.save(path("absent/x.npy"), one));
        var future = Tensors.saveAsync(path("absent/x.npy"), one, new SaveOptions());
        fails(ExecutionException.class, "absent", future::get);
    }
}
