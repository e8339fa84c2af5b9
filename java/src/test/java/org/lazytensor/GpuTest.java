// SPDX-License-Identifier: MIT
package org.lazytensor;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.*;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.util.Arrays;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Calls the CUDA driver itself, as JCuda would. That may be the fake one. */
@SuppressWarnings("restricted")
class GpuTest extends Fixtures {
    private static final Device GPU = Device.cuda(0);

    private static void driver(String function, Object... arguments) throws Throwable {
        MemoryLayout[] types = Arrays.stream(arguments).map(argument -> argument instanceof Long
                ? JAVA_LONG : argument instanceof Integer ? JAVA_INT : ADDRESS)
                .toArray(MemoryLayout[]::new);
        var symbol = SymbolLookup.libraryLookup("libcuda.so.1", Arena.global()).find(function);
        assertEquals(0, Linker.nativeLinker().downcallHandle(symbol.orElseThrow(),
                FunctionDescriptor.of(JAVA_INT, types)).invokeWithArguments(arguments), function);
    }

    /** Calls a function whose first argument is its result. */
    private static long make(String function, Object argument) throws Throwable {
        MemorySegment out = Arena.ofAuto().allocate(JAVA_LONG);
        driver(function, out, argument);
        return out.get(JAVA_LONG, 0);
    }

    private static float[] download(long pointer, int count, long stream) throws Throwable {
        MemorySegment host = Arena.ofAuto().allocate(JAVA_FLOAT, count);
        driver("cuMemcpyDtoHAsync_v2", host, pointer, host.byteSize(), stream);
        driver("cuStreamSynchronize", stream);
        return host.toArray(JAVA_FLOAT);
    }

    private long stream;

    @BeforeEach
    void makeAStream() throws Throwable {
        assumeTrue(Device.gpuCount() > 0, "there is no CUDA driver");
        driver("cuCtxPushCurrent_v2", make("cuDevicePrimaryCtxRetain", 0));
        stream = make("cuStreamCreate", 1);
    }

    @Test
    void devicesHaveNames() {
        assertEquals(Device.cuda(3), Device.parse("cuda:3"));
        assertEquals("pinned:0", Device.parse("pinned").toString());
        refused("tpu", () -> Device.parse("tpu"));
        fails(IOException.class, "99", () -> Tensor.allocate(Device.cuda(99), DType.U8, 1));
    }

    @Test
    void aLoadGivesADevicePointer() throws Throwable {
        LoadOptions options = new LoadOptions().device(GPU).stream(stream).dtype(DType.F32);
        try (Tensor x = weight().load(DType.F16).loadAsync(options).get()) {
            assertEquals(GPU, x.device());
            assertArrayEquals(counting(24), download(x.address(), 24, stream));
            x.fence(stream);
            refused("no segment", x::segment);
        }
    }

    @Test
    void pinnedMemoryHasASegment() throws IOException {
        try (Tensor x = weight().load(new LoadOptions().device(Device.PINNED))) {
            assertEquals(Device.PINNED, x.device());
            assertArrayEquals(counting(24), x.segment().toArray(JAVA_FLOAT));
        }
    }

    /** The fake driver runs the memset last of all, unless the load or the save waits for it. */
    @Test
    void loadsAndSavesFollowTheCallersStream() throws Throwable {
        long pointer = make("cuMemAlloc_v2", 96L);
        try (Tensor mine = Tensor.wrapUnchecked(pointer, 96, GPU, DType.F32, 4, 6)) {
            driver("cuMemsetD8Async", pointer, 0, 96L, stream);
            weight().loadInto(mine, new LoadOptions().stream(stream));
            assertArrayEquals(counting(24), download(pointer, 24, stream));

            driver("cuMemsetD8Async", pointer, 0, 96L, stream);
            Tensors.save(path("x.safetensors"), Map.of("x", mine),
                    new SaveOptions().stream(stream));
            assertArrayEquals(new float[24],
                    TensorFile.open(path("x.safetensors")).tensor("x").toFloatArray());
        }
        driver("cuMemFree_v2", pointer);
    }

    @Test
    void arraysGoToAndFromAGpu() throws IOException {
        try (Tensor x = Tensor.allocate(GPU, DType.BF16, 2, 3)) {
            x.copyFrom(MemorySegment.ofArray(counting(6)), DType.F32);
            assertArrayEquals(new float[] {0, 3, 1, 4, 2, 5}, x.transpose(0, 1).toFloatArray());
        }
    }

    @Test
    void batchesLandOnAGpu() throws Throwable {
        try (Loader loader = new Loader(Dataset.of(Field.of("x", weight())),
                new LoaderOptions(2).device(GPU).stream(stream)); Batch batch = loader.next()) {
            assertArrayEquals(counting(12), download(batch.tensor("x").address(), 12, stream));
        }
    }
}
