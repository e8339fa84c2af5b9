// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Call.*;
import static org.lazytensor.Constants.LT_TO_END;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;

/**
 * A mapped range of any file, at any offset and of any size, which many tensors can share. Offsets
 * count from the start of the range. See {@code lt_mapping_pin(3)}.
 *
 * <p>Touching a part of a file that has been truncated throws {@link InternalError}, as it does
 * with {@link java.nio.channels.FileChannel#map}.
 */
public final class Mapping implements AutoCloseable {
    // A view that keeps the C mapping alive, and whose range in it this is.
    private final Tensor view;
    private final long mapping;
    private final long start;
    private final long size;

    private Mapping(Tensor view, long mapping, long start, long size) {
        this.view = view;
        this.mapping = mapping;
        this.start = start;
        this.size = size;
    }

    /** Takes over a view, which is not otherwise used. */
    static Mapping of(Tensor view) {
        try (Frame frame = new Frame()) {
            long length = frame.allocate(Long.BYTES);
            long mapping = LT_TENSOR_MAPPING.call(frame.use(view.handle), frame.out, length);
            if (mapping == 0) {
                try (view) {
                    throw new IllegalArgumentException(view + " is not mapped");
                }
            }
            return new Mapping(view, mapping, frame.result(), Memory.getLong(length));
        }
    }

    /** Maps a whole file. An option may be COPY_ON_WRITE or SHARED_WRITE. */
    public static Mapping open(String path, MapOption... options) throws IOException {
        return map(path, 0, LT_TO_END, options);
    }

    /** Maps {@code length} bytes of a file, from any offset. */
    public static Mapping open(String path, long offset, long length, MapOption... options)
            throws IOException {
        return map(path, Frame.notNegative(offset, "the offset"),
                Frame.notNegative(length, "the length"), options);
    }

    private static Mapping map(String path, long offset, long length, MapOption[] options)
            throws IOException {
        try (Frame frame = new Frame()) {
            long opts = frame.struct(Struct.MAPPING_OPTS).set("flags", MapOption.flags(options))
                    .address();
            frame.check(LT_MAPPING_OPEN.call(frame.out, frame.text(path), offset, length, opts,
                    frame.error));
            long mapping = frame.result();
            try {
                long size = LT_MAPPING_SIZE.call(mapping);
                return new Mapping(lay(frame, mapping, 0, DType.U8, size), mapping, 0, size);
            } finally {
                LT_MAPPING_UNREF.call(mapping);
            }
        }
    }

    private static Tensor lay(Frame frame, long mapping, long offset, DType dtype, long... shape) {
        frame.checkArguments(LT_MAPPING_TENSOR.call(frame.out, mapping, offset,
                frame.layout(dtype, shape), frame.error));
        return new Tensor(frame.result(), null);
    }

    /** Checks a range, and returns where it starts in the C mapping, which the frame then keeps. */
    private long locate(Frame frame, long offset, long length) {
        frame.use(view.handle);
        if (offset < 0 || length < 0 || length > size - offset) {
            throw new IllegalArgumentException(length + " bytes at " + offset
                    + " are not within a mapping of " + size);
        }
        return start + offset;
    }

    /** Returns how many bytes it has. */
    public long byteSize() {
        return size;
    }

    /** Returns its memory, which any thread can use until the mapping is closed. */
    public MemorySegment segment() {
        long address = view.address();
        MemorySegment segment = view.handle.segment(Memory.at(address, size));
        return view.isWritable() ? segment : segment.asReadOnly();
    }

    /** Lays a tensor over it, in C order. The tensor outlives this object. */
    public Tensor tensor(long offset, DType dtype, long... shape) {
        try (Frame frame = new Frame()) {
            Tensor tensor = lay(frame, mapping, locate(frame, offset, 0), dtype, shape);
            try {
                locate(frame, offset, tensor.byteSize());
                return tensor;
            } catch (RuntimeException e) {
                tensor.close();
                throw e;
            }
        }
    }

    private void act(Call call, long offset, long length) throws IOException {
        try (Frame frame = new Frame()) {
            frame.check(call.call(mapping, locate(frame, offset, length), length, frame.error));
        }
    }

    /**
     * Reads a range and locks it in memory, until it is unpinned or nothing uses the file's
     * mapping. Pins are counted for each page, so ranges may overlap.
     */
    public void pin(long offset, long length) throws IOException {
        act(LT_MAPPING_PIN, offset, length);
    }

    /** Undoes one {@link #pin}. */
    public void unpin(long offset, long length) throws IOException {
        act(LT_MAPPING_UNPIN, offset, length);
    }

    /** Asks the kernel to drop a range from memory. Nothing that was written is lost. */
    public void evict(long offset, long length) throws IOException {
        act(LT_MAPPING_EVICT, offset, length);
    }

    /** Waits until what was written to a range of a SHARED_WRITE mapping is on the disk. */
    public void sync(long offset, long length) throws IOException {
        act(LT_MAPPING_SYNC, offset, length);
    }

    /** Counts the bytes of a range that are in memory. */
    public long residentBytes(long offset, long length) throws IOException {
        try (Frame frame = new Frame()) {
            frame.check(LT_MAPPING_RESIDENT.call(frame.out, mapping, locate(frame, offset, length),
                    length, frame.error));
            return frame.result();
        }
    }

    /** Starts reading a range into memory. Cancelling the future stops that. */
    public CompletableFuture<Void> prefetch(long offset, long length) {
        try (Frame frame = new Frame()) {
            frame.check(LT_PREFETCH_START.call(frame.out, mapping, locate(frame, offset, length),
                    length, frame.error));
            long prefetch = frame.result();
            return Waits.async(() -> finish(prefetch));
        } catch (IOException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    private static Void finish(long prefetch) throws IOException {
        try (Frame frame = new Frame()) {
            frame.check(Waits.until("the prefetch",
                    ms -> LT_PREFETCH_WAIT.call(prefetch, ms, frame.error)));
            return null;
        } finally {
            LT_PREFETCH_FREE.call(prefetch);
        }
    }

    /** Closes it and its segment, as {@link Tensor#close} does. Its tensors stay valid. */
    @Override
    public void close() {
        view.close();
    }
}
