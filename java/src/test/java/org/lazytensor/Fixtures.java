// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** An empty folder for each test, and files that are written without the library. */
@Timeout(300)
abstract class Fixtures {
    @TempDir
    Path folder;

    String path(String name) {
        return folder.resolve(name).toString();
    }

    static ByteBuffer buffer(int size) {
        return ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN);
    }

    /** 0, 1, 2 and so on. */
    static float[] counting(int count) {
        float[] values = new float[count];
        for (int i = 0; i < count; i++) {
            values[i] = i;
        }
        return values;
    }

    static byte[] bytesOf(float[] values) {
        ByteBuffer bytes = buffer(4 * values.length);
        bytes.asFloatBuffer().put(values);
        return bytes.array();
    }

    /** The header's quotes are single. */
    String safetensors(String name, String header, byte[] data) throws IOException {
        byte[] json = header.replace('\'', '"').getBytes(StandardCharsets.UTF_8);
        int padded = (json.length + 7) / 8 * 8;
        ByteBuffer file = buffer(8 + padded + data.length).putLong(padded).put(json);
        file.put(" ".repeat(padded - json.length).getBytes(StandardCharsets.UTF_8)).put(data);
        return Files.write(folder.resolve(name), file.array()).toString();
    }

    /** "weight" is F32 [4, 6] and counts from 0, and "steps" is I64 [2], with 7 and 2^40. */
    String model() throws IOException {
        return safetensors("model.safetensors", "{'__metadata__':{'author':'Zoë'},"
                + "'weight':{'dtype':'F32','shape':[4,6],'data_offsets':[0,96]},"
                + "'steps':{'dtype':'I64','shape':[2],'data_offsets':[96,112]}}",
                buffer(112).put(bytesOf(counting(24))).putLong(7).putLong(1L << 40).array());
    }

    Tensor weight() throws IOException {
        try (TensorFile file = TensorFile.open(model())) {
            return file.tensor("weight");
        }
    }

    /** One tensor, "x", of F32 that counts from 0. */
    String matrix(String name, int rows, int columns) throws IOException {
        String header = "{'x':{'dtype':'F32','shape':[%d,%d],'data_offsets':[0,%d]}}";
        return safetensors(name, header.formatted(rows, columns, 4 * rows * columns),
                bytesOf(counting(rows * columns)));
    }

    /** Whether this process has the file mapped. */
    static boolean isMapped(String path) throws IOException {
        return Files.readString(Path.of("/proc/self/maps")).contains(path);
    }

    /** A number in /proc/self/status, which is in KiB. */
    static long status(String key) throws IOException {
        String line = Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(each -> each.startsWith(key + ":")).findFirst().orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", ""));
    }

    /** The test's timeout ends a wait for what never comes. */
    static void await(Callable<Boolean> condition) throws Exception {
        while (!condition.call()) {
            Thread.sleep(2);
        }
    }

    static <T extends Throwable> T fails(Class<T> type, String text, Executable call) {
        T failure = assertThrows(type, call);
        assertTrue(failure.getMessage().contains(text), failure.getMessage());
        return failure;
    }

    static void refused(String text, Executable call) {
        fails(IllegalArgumentException.class, text, call);
    }

    static void closed(Executable call) {
        fails(IllegalStateException.class, "closed", call);
    }
}
