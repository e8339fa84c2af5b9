// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Constants.ECANCELED;
import static org.lazytensor.Constants.EINVAL;
import static org.lazytensor.Constants.ENODATA;
import static org.lazytensor.Constants.ENOENT;
import static org.lazytensor.Constants.ENOMEM;
import static org.lazytensor.Constants.ERANGE;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * What calls into C need until they return: their arguments' memory, a place for a result and for
 * an error, and the handles that must not be freed meanwhile. Nothing belongs to a native thread,
 * so a virtual thread can change its carrier between two calls.
 */
final class Frame implements AutoCloseable {
    // Enough for most calls, which then allocate once.
    private static final long BLOCK_BYTES = 1536;

    final Arena arena = Arena.ofConfined();
    private long free = arena.allocate(BLOCK_BYTES, Long.BYTES).address();
    private final long end = free + BLOCK_BYTES;
    /** A word for a call's result. */
    final long out = allocate(Long.BYTES + Struct.ERROR.size);
    /** A struct lt_error. */
    final long error = out + Long.BYTES;
    private final List<Handle> used = new ArrayList<>();

    /** Zeroed memory. */
    long allocate(long size) {
        if (size > end - free) {
            return arena.allocate(size, Long.BYTES).address();
        }
        long address = free;
        free += (size + Long.BYTES - 1) & -Long.BYTES;
        return address;
    }

    long result() {
        return Memory.getLong(out);
    }

    long use(Handle handle) {
        long address = handle.acquire();
        used.add(handle);
        return address;
    }

    /** An array of pointers. */
    long use(List<Tensor> tensors) {
        long[] addresses = new long[tensors.size()];
        for (int i = 0; i < addresses.length; i++) {
            addresses[i] = use(tensors.get(i).handle);
        }
        return longs(addresses);
    }

    Struct.Pointer struct(Struct type) {
        return array(type, 1);
    }

    /** Zeroed structs. Each that has a size has it set. */
    Struct.Pointer array(Struct type, int count) {
        Struct.Pointer first = type.at(allocate((long) count * type.size));
        for (int i = 0; i < count && type.members.containsKey("size"); i++) {
            first.element(i).set("size", type.size);
        }
        return first;
    }

    long layout(DType dtype, long[] shape) {
        return struct(Struct.LAYOUT).set("dtype", DType.code(Objects.requireNonNull(dtype)))
                .set("rank", shape.length).set("shape", longs(shape)).address();
    }

    /** A copy, with a NUL after it. */
    long copy(MemorySegment source) {
        long address = allocate(source.byteSize() + 1);
        Memory.at(address, source.byteSize()).copyFrom(source);
        return address;
    }

    long longs(long[] values) {
        return copy(MemorySegment.ofArray(values));
    }

    long ints(int[] values) {
        return copy(MemorySegment.ofArray(values));
    }

    /** Sets a struct's pointer and length to text, which may hold NULs. */
    void setText(Struct.Pointer struct, String data, String length, String text) {
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        struct.set(data, copy(MemorySegment.ofArray(bytes))).set(length, bytes.length);
    }

    /** A C string. */
    long text(String text) {
        if (text.indexOf('\0') >= 0) {
            throw new IllegalArgumentException("a path, a pattern or a key cannot hold a NUL");
        }
        return copy(MemorySegment.ofArray(text.getBytes(StandardCharsets.UTF_8)));
    }

    long textOrNull(String text) {
        return text == null ? 0 : text(text);
    }

    String message() {
        return Memory.text(Struct.ERROR.at(error).addressOf("message"));
    }

    /** Returns the int that a call gave, or throws its error. */
    int check(long result) throws IOException {
        int code = (int) result;
        if (code >= 0) {
            return code;
        }
        switch (-code) {
            case EINVAL, ERANGE, ENODATA -> throw new IllegalArgumentException(message());
            case ENOENT -> throw new FileNotFoundException(message());
            case ECANCELED -> throw new InterruptedIOException(message());
            default -> throw new IOException(message());
        }
    }

    /** As {@link #check}, for a call that does no I/O, so that its arguments are at fault. */
    int checkArguments(long result) {
        int code = (int) result;
        if (code == -ENOMEM) {
            throw new OutOfMemoryError(message());
        }
        if (code < 0) {
            throw new IllegalArgumentException(message());
        }
        return code;
    }

    /** As {@link #check}, where -ENOENT is about a name within a file. */
    void checkLookup(long result) throws IOException {
        check((int) result == -ENOENT ? -EINVAL : result);
    }

    /** C would take a negative count for a huge one. */
    static long notNegative(long value, String name) {
        if (value < 0) {
            throw new IllegalArgumentException(name + " is " + value + ", and cannot be negative");
        }
        return value;
    }

    @Override
    public void close() {
        for (Handle handle : used) {
            handle.release();
        }
        arena.close();
    }
}
