// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Call.*;
import static org.lazytensor.Constants.*;

import java.io.IOException;
import java.lang.foreign.MemorySegment;

/**
 * Copies between tensors and the caller's segments. The library is never given such a segment,
 * which could be on the heap, or be closed while the library's threads were using it.
 */
final class Copies {
    private Copies() {}

    /** Whether its memory is its elements as {@code dtype}, in order, and cannot be truncated. */
    private static boolean isPlain(long tensor, DType dtype) {
        long flags = LT_TENSOR_FLAGS.call(tensor);
        return (flags & (LT_TENSOR_LAZY | LT_TENSOR_CONTIGUOUS)) == LT_TENSOR_CONTIGUOUS
                // A load reads a read-only view from its file, so that a truncation is an error.
                && (flags & (LT_TENSOR_MAPPED | LT_TENSOR_WRITABLE)) != LT_TENSOR_MAPPED
                && Device.of(LT_TENSOR_DEVICE.call(tensor)).type() == Device.Type.CPU
                && DType.of(LT_TENSOR_DTYPE.call(tensor)) == dtype;
    }

    private static void checkSize(Tensor tensor, DType dtype, MemorySegment segment) {
        long needed = dtype == tensor.dtype() ? tensor.byteSize()
                : LT_DTYPE_NBYTES.call(DType.code(dtype), tensor.elementCount());
        if (segment.byteSize() != needed) {
            throw new IllegalArgumentException(tensor + " has " + needed + " bytes as " + dtype
                    + ", and the segment or array has " + segment.byteSize());
        }
    }

    static void read(Tensor source, DType dtype, MemorySegment destination) throws IOException {
        checkSize(source, dtype, destination);
        try (Frame frame = new Frame()) {
            long tensor = frame.use(source.handle);
            if (isPlain(tensor, dtype)) {
                destination.copyFrom(Memory.at(source.address(), destination.byteSize()));
                return;
            }
            long opts = frame.struct(Struct.SCAN_OPTS)
                    .set("dtypes", frame.ints(new int[] {DType.code(dtype)})).address();
            frame.check(LT_SCAN_START.call(frame.out, frame.longs(new long[] {tensor}), 1, opts,
                    frame.error));
            long scan = frame.result();
            try {
                Struct.Pointer span = frame.struct(Struct.SPAN);
                Waits.Attempt next = ms -> LT_SCAN_NEXT.call(scan, ms, span.address(), frame.error);
                while (frame.check(Waits.until("the copy", next)) > 0) {
                    long size = span.get("nbytes");
                    MemorySegment.copy(Memory.at(span.get("data"), size), 0, destination,
                            span.get("offset"), size);
                }
            } finally {
                LT_SCAN_FREE.call(scan);
            }
        }
    }

    static void write(MemorySegment source, DType dtype, Tensor destination) throws IOException {
        checkSize(destination, dtype, source);
        try (Frame frame = new Frame()) {
            if (isPlain(frame.use(destination.handle), dtype) && destination.isWritable()) {
                Memory.at(destination.address(), source.byteSize()).copyFrom(source);
                return;
            }
        }
        try (Tensor plain = Tensor.copyOf(source, dtype, destination.shape())) {
            plain.loadInto(destination, new LoadOptions().dtype(destination.dtype()));
        }
    }

    /** A new tensor on the CPU. */
    static Tensor copyOf(MemorySegment source, DType dtype, long[] shape) {
        Tensor tensor;
        try (Frame frame = new Frame()) {
            frame.checkArguments(Tensor.allocate(frame, Device.CPU, dtype, shape));
            tensor = Tensor.allocated(frame.result());
        }
        try (Frame frame = new Frame()) {
            frame.use(tensor.handle);
            checkSize(tensor, dtype, source);
            Memory.at(tensor.address(), source.byteSize()).copyFrom(source);
            return tensor;
        } catch (RuntimeException e) {
            tensor.close();
            throw e;
        }
    }

    /** The length of an array for so many of the tensor's elements or bytes. */
    static int arrayLength(Tensor tensor, long length) {
        if (length > Integer.MAX_VALUE - 8) {
            throw new IllegalArgumentException(
                    tensor + " is too large for an array; use a segment");
        }
        return (int) length;
    }
}
