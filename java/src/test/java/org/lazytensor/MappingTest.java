// SPDX-License-Identifier: MIT
package org.lazytensor;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static org.junit.jupiter.api.Assertions.*;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class MappingTest extends Fixtures {
    @Test
    void aSegmentHasAnySize() throws IOException {
        long size = 5L << 30;
        String path = safetensors("large.safetensors",
                "{'x':{'dtype':'U8','shape':[%d],'data_offsets':[0,%1$d]}}".formatted(size),
                new byte[0]);
        try (RandomAccessFile file = new RandomAccessFile(path, "rw")) {
            file.seek(file.length() + size - 1);
            file.write(42);
        }
        try (TensorFile file = TensorFile.open(path); Tensor x = file.tensor("x").map();
                Mapping end = Mapping.open(path, Files.size(Path.of(path)) - 3, 3)) {
            assertEquals(size, x.segment().byteSize());
            assertEquals(42, x.segment().get(JAVA_BYTE, size - 1));
            assertArrayEquals(new byte[] {0, 0, 42}, end.segment().toArray(JAVA_BYTE));
            refused("too large for an array", x::toByteArray);
        }
    }

    @Test
    void aFilesTensorsShareOneMapping() throws IOException {
        try (TensorFile file = TensorFile.open(model());
                Tensor weight = file.tensor("weight").map();
                Tensor steps = file.tensor("steps").map(MapOption.PREFETCH);
                Mapping range = steps.mapping()) {
            assertTrue(weight.isMapped() && !weight.isWritable());
            assertEquals(weight.address() + 96, steps.address());
            assertEquals(steps.segment(), range.segment());
            assertEquals(16, range.byteSize());
            refused("not within", () -> range.pin(0, 17));
            refused("not mapped", () -> weight.load().mapping());
        }
    }

    @Test
    void tensorsAreLaidOverAMappingAndOutliveIt() throws IOException {
        byte[] bytes = buffer(5001 + 40).position(5001).put(bytesOf(counting(10))).array();
        String path = Files.write(folder.resolve("raw"), bytes).toString();
        Tensor first;
        Tensor second;
        try (Mapping mapping = Mapping.open(path, 5001, 32)) {
            first = mapping.tensor(0, DType.F32, 2);
            second = mapping.tensor(8, DType.F32, 2, 3);
            assertEquals(mapping.segment().address() + 8, second.address());
            assertThrows(IllegalArgumentException.class, () -> mapping.tensor(8, DType.F32, 7));
            refused("not within", () -> first.mapping().tensor(-4, DType.F32, 1));
        }
        assertEquals(1, first.segment().get(JAVA_FLOAT_UNALIGNED, 4));
        assertArrayEquals(new float[] {5, 6, 7}, second.select(0, 1).toFloatArray());
        refused(path, () -> Mapping.open(path, 5001, 41));
    }

    @Test
    void writesGoWhereTheOptionSays() throws IOException {
        String path = model();
        try (TensorFile file = TensorFile.open(path)) {
            Tensor lazy = file.tensor("weight");
            refused("read-only", () -> lazy.map().segment().set(JAVA_FLOAT, 0, 9));
            refused("read-only", () -> Mapping.open(path).segment().set(JAVA_FLOAT, 0, 9));
            refused("read-only",
                    () -> lazy.map().copyFrom(MemorySegment.ofArray(new float[24]), DType.F32));
            lazy.map(MapOption.COPY_ON_WRITE).segment().set(JAVA_FLOAT, 0, 9);
            try (Tensor shared = lazy.map(MapOption.SHARED_WRITE);
                    Mapping range = shared.mapping()) {
                shared.segment().set(JAVA_FLOAT, 4, 8);
                range.sync(0, range.byteSize());
            }
        }
        byte[] bytes = Files.readAllBytes(Path.of(path));
        var floats = buffer(8).put(0, bytes, bytes.length - 112, 8).asFloatBuffer();
        assertArrayEquals(new float[] {0, 8}, new float[] {floats.get(), floats.get()});
    }

    @Test
    void pagesArePrefetchedAndPinned() throws IOException {
        String path = matrix("x.safetensors", 4, 1024);
        long locked = status("VmLck");
        try (Mapping mapping = Mapping.open(path)) {
            long size = mapping.byteSize();
            mapping.evict(0, size);
            mapping.prefetch(0, size).join();
            mapping.pin(0, size);
            assertTrue(status("VmLck") >= locked + 16);
            assertEquals(size, mapping.residentBytes(0, size));
            mapping.unpin(0, size);
            refused("not pinned", () -> mapping.unpin(0, size));
        }
        try (TensorFile file = TensorFile.open(path);
                Tensor _ = file.tensor("x").map(MapOption.PIN)) {
            assertTrue(status("VmLck") >= locked + 16);
        }
        assertEquals(locked, status("VmLck"));
    }

    @Test
    void aTruncatedFileIsAnErrorAndNoCrash() throws IOException {
        String path = matrix("x.safetensors", 256, 1024);
        try (TensorFile file = TensorFile.open(path); Tensor x = file.tensor("x").map();
                Tensor copy = file.tensor("x").map(MapOption.COPY_ON_WRITE);
                Mapping range = x.mapping();
                RandomAccessFile writer = new RandomAccessFile(path, "rw")) {
            writer.setLength(0);
            fails(IOException.class, "truncated", x::toFloatArray);
            fails(IOException.class, "truncated", x::load);
            fails(RuntimeException.class, "truncated", range.prefetch(0, 1 << 20)::join);
            for (Tensor view : new Tensor[] {x, copy}) {
                // The JVM throws this when it next leaves native code, if not at once.
                assertThrows(InternalError.class, () -> {
                    view.segment().get(JAVA_FLOAT, 1 << 19);
                    Thread.sleep(1);
                });
            }
        }
    }
}
