// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.junit.jupiter.api.Assertions.*;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class TensorFileTest extends Fixtures {
    @Test
    void listsAndDescribes() throws IOException {
        try (TensorFile file = TensorFile.open(Path.of(model()))) {
            assertEquals("safetensors", file.format());
            assertEquals(List.of("weight", "steps"), file.names());
            assertEquals(file.names(), List.copyOf(file.tensors().keySet()));
            assertEquals(List.of("steps"), List.copyOf(file.tensors("s*").keySet()));
            assertEquals(Map.of("author", "Zoë"), file.metadata());
            Tensor weight = file.tensor("weight");
            assertEquals("weight F32[4, 6] (lazy)", weight.toString());
            assertArrayEquals(new long[] {6, 1}, weight.strides());
            assertEquals(24, weight.elementCount());
            assertEquals(96, weight.byteSize());
        }
    }

    @Test
    void namesCanBeAnyText() throws IOException {
        String member = "':{'dtype':'U8','shape':[1],'data_offsets':";
        String path = safetensors("é😀.safetensors", "{'a" + member + "[0,1]},'a\\u0000b" + member
                + "[1,2]},'.x/😀" + member + "[2,3]}}", new byte[] {1, 2, 3});
        try (TensorFile file = TensorFile.open(path)) {
            assertEquals(List.of("a", "a\0b", ".x/😀"), file.names());
            assertEquals(file.names(), List.copyOf(file.load().keySet()));
            assertArrayEquals(new byte[] {2}, file.tensor("a\0b").toByteArray());
            assertArrayEquals(new byte[] {3}, file.tensor(".x/😀").toByteArray());
        }
        refused("NUL", () -> TensorFile.open(path + "\0.npy"));
    }

    @Test
    void aFileCanHaveNoTensors() throws IOException {
        try (TensorFile file = TensorFile.open(
                safetensors("none.safetensors", "{}", new byte[0]))) {
            assertEquals(Map.of(), file.load());
        }
    }

    private static ByteBuffer key(ByteBuffer file, String key, int type) {
        return file.putLong(key.length()).put(key.getBytes()).putInt(type);
    }

    @Test
    void metadataHasItsTypes() throws IOException {
        ByteBuffer gguf = buffer(512).put("GGUF".getBytes()).putInt(3).putLong(0).putLong(6);
        key(gguf, "i32", 5).putInt(-5);
        key(gguf, "u64", 10).putLong(-1);
        key(gguf, "f32", 6).putFloat(0.5f);
        key(gguf, "bool", 7).put((byte) 1);
        key(gguf, "u16s", 9).putInt(2).putLong(2).putShort((short) 1).putShort((short) -1);
        key(gguf, "texts", 9).putInt(8).putLong(2).putLong(1).put((byte) 'a').putLong(0);
        Path path = Files.write(folder.resolve("a.gguf"), gguf.array());
        try (TensorFile file = TensorFile.open(path)) {
            assertEquals(List.of(-5L, new BigInteger("18446744073709551615"), 0.5, true,
                    List.of(1L, 65535L), List.of("a", "")), List.copyOf(file.metadata().values()));
            assertEquals(-5L, file.metadata("i32"));
            assertNull(file.metadata("absent"));
        }
    }

    @Test
    void optionsApply() throws IOException {
        try (TensorFile file = TensorFile.open(model(), new OpenOptions().stripPrefix("wei"))) {
            assertEquals(List.of("ght", "steps"), file.names());
        }
        Files.writeString(folder.resolve("config.json"), "{\"layers\": 12, \"pad\": null}");
        try (TensorFile file = TensorFile.open(folder.toString(), new OpenOptions().config())) {
            assertEquals(12L, file.metadata("config.layers"));
            assertNull(file.metadata().getOrDefault("config.pad", "absent"));
        }
        Path raw = Files.write(folder.resolve("raw.bin"), new byte[] {9, 1, 2, 3, 4});
        try (TensorFile file = TensorFile.open(raw.toString(),
                new OpenOptions().raw(1, DType.U8, -1, 2))) {
            assertArrayEquals(new int[] {3, 4}, file.tensor("data").select(0, 1).toIntArray());
        }
    }

    @Test
    void errorsHaveTheLibrarysMessage() throws IOException {
        fails(FileNotFoundException.class, path("absent"), () -> TensorFile.open(path("absent")));
        String model = model();
        try (TensorFile file = TensorFile.open(model)) {
            refused("'bias'", () -> file.tensor("bias"));
            refused("b*", () -> file.tensors("b*"));
        }
        byte[] whole = Files.readAllBytes(Path.of(model));
        Files.write(Path.of(model), Arrays.copyOf(whole, whole.length - 1));
        fails(IOException.class, model, () -> TensorFile.open(model));
    }

    @Test
    void opensUrls() throws IOException {
        matrix("x.safetensors", 1000, 1000);
        try (Server server = new Server(folder);
                TensorFile file = TensorFile.open(server.url("x.safetensors"))) {
            assertArrayEquals(new float[] {999_998, 999_999},
                    file.tensor("x").index("[-1, -2:]").load().toFloatArray());
            fails(FileNotFoundException.class, "absent.npy",
                    () -> TensorFile.open(server.url("absent.npy")));
            server.stall();
            fails(IOException.class, "x.safetensors", () -> TensorFile.open(
                    server.url("x.safetensors"), new OpenOptions().timeout(Duration.ofMillis(1))));
        }
    }
}
