// SPDX-License-Identifier: MIT
package org.lazytensor;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static org.junit.jupiter.api.Assertions.*;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.junit.jupiter.api.Test;

class LoadTest extends Fixtures {
    @Test
    void loadsToASegment() throws IOException {
        Tensor lazy = weight();
        try (Tensor loaded = lazy.load(); Tensor half = lazy.load(DType.F16)) {
            assertEquals("weight F32[4, 6] (cpu)", loaded.toString());
            assertArrayEquals(counting(24), loaded.segment().toArray(JAVA_FLOAT));
            assertEquals(Float.floatToFloat16(23), half.segment().getAtIndex(JAVA_SHORT, 23));
            refused("weight", lazy::segment);
            refused("not contiguous", loaded.transpose(0, 1)::segment);
            assertEquals(0, lazy.narrow(0, 0, 0).load().segment().byteSize());
        }
    }

    @Test
    void aModelsDtypeLeavesItsIntegersAlone() throws IOException {
        try (TensorFile file = TensorFile.open(model())) {
            LoadOptions options = new LoadOptions().dtype(DType.BF16);
            for (var model : List.of(file.load(options),
                    Tensors.loadAsync(file.tensors(), options).join())) {
                assertEquals(DType.BF16, model.get("weight").dtype());
                assertArrayEquals(counting(24), model.get("weight").toFloatArray());
                assertArrayEquals(new long[] {7, 1L << 40}, model.get("steps").toLongArray());
            }
            assertTrue(file.load(new LoadOptions().map()).get("weight").isMapped());
        }
    }

    @Test
    void aCastThatDoesNotFitIsRefused() throws IOException {
        try (TensorFile file = TensorFile.open(model())) {
            Tensor steps = file.tensor("steps");
            refused("steps", () -> steps.load(DType.I32));
            refused("steps", steps::toIntArray);
            assertArrayEquals(new int[] {7, Integer.MAX_VALUE},
                    steps.load(new LoadOptions().dtype(DType.I32).saturate()).toIntArray());
        }
    }

    @Test
    void manyFuturesAreUnderWayAtOnce() throws Exception {
        try (TensorFile file = TensorFile.open(matrix("x.safetensors", 1000, 2))) {
            List<CompletableFuture<Tensor>> rows = new ArrayList<>();
            for (int i = 0; i < 1000; i++) {
                rows.add(file.tensor("x").select(0, i).loadAsync());
            }
            for (int i = 0; i < 1000; i++) {
                assertArrayEquals(new float[] {2 * i, 2 * i + 1}, rows.get(i).get().toFloatArray());
            }
        }
    }

    @Test
    void aFutureFailsAsALoadDoes() throws IOException {
        Tensor lazy = weight();
        Files.write(Path.of(path("model.safetensors")), new byte[0]);
        String message = fails(IOException.class, "model.safetensors", lazy::load).getMessage();
        Throwable cause = assertThrows(ExecutionException.class, lazy.loadAsync()::get).getCause();
        assertEquals(message, assertInstanceOf(IOException.class, cause).getMessage());
    }

    @Test
    void loadsIntoTheCallersTensors() throws IOException {
        try (TensorFile file = TensorFile.open(model());
                Tensor fused = Tensor.of(new double[48], 8, 6)) {
            LoadOptions options = new LoadOptions();
            Tensors.loadInto(file.tensors(), Map.of("weight", fused.narrow(0, 0, 4)), options);
            Tensors.loadIntoAsync(file.tensors(), Map.of("weight", fused.narrow(0, 4, 4)), options)
                    .join();
            assertArrayEquals(new double[] {5, 11, 17, 23, 5, 11, 17, 23},
                    fused.select(1, 5).toDoubleArray());
            refused("F64 [8, 6]", () -> file.tensor("weight").loadInto(fused));
            refused("bias", () -> Tensors.loadInto(file.tensors(), Map.of("bias", fused), options));
        }
    }

    @Test
    void arraysGoInAndComeOut() throws IOException {
        assertArrayEquals(new byte[] {-1, 2}, Tensor.of(new byte[] {-1, 2}).toByteArray());
        assertArrayEquals(new int[] {-1, 2}, Tensor.of(new short[] {-1, 2}).toIntArray());
        assertArrayEquals(new short[] {-1, 2}, Tensor.of(new int[] {-1, 2}).toShortArray());
        assertArrayEquals(new double[] {-1, 2}, Tensor.of(new long[] {-1, 2}).toDoubleArray());
        assertArrayEquals(new float[0], Tensor.of(new float[0]).toFloatArray());
        refused("has 24 bytes as F32", () -> Tensor.of(new float[5], 2, 3));

        Tensor matrix = Tensor.of(counting(6), 2, 3);
        matrix.select(0, 0).copyFrom(MemorySegment.ofArray(new float[] {9, 8, 7}), DType.F32);
        matrix.select(1, 2).copyFrom(MemorySegment.ofArray(new int[] {-1, -2}), DType.I32);
        assertArrayEquals(new float[] {9, 8, -1, 3, 4, -2}, matrix.toFloatArray());
        refused("has 24", () -> matrix.copyTo(MemorySegment.ofArray(new float[7]), DType.F32));
    }

    @Test
    void aLazyTensorIsCopiedInPieces() throws IOException {
        int count = 5000 * 1000;
        try (TensorFile file = TensorFile.open(matrix("x.safetensors", 5000, 1000));
                Arena arena = Arena.ofConfined()) {
            MemorySegment segment = arena.allocate(JAVA_FLOAT, count);
            file.tensor("x").copyTo(segment, DType.F32);
            assertArrayEquals(counting(count), segment.toArray(JAVA_FLOAT));
            assertEquals(count - 1, file.tensor("x").toLongArray()[count - 1]);
        }
    }
}
