// SPDX-License-Identifier: MIT
package org.lazytensor;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;

/** Reads and writes by address. The caller keeps the memory alive. */
@SuppressWarnings("restricted")
final class Memory {
    private static final MemorySegment ALL = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

    private Memory() {}

    static long getLong(long address) {
        return ALL.get(JAVA_LONG, address);
    }

    static int getInt(long address) {
        return ALL.get(JAVA_INT, address);
    }

    static void setLong(long address, long value) {
        ALL.set(JAVA_LONG, address, value);
    }

    static void setInt(long address, int value) {
        ALL.set(JAVA_INT, address, value);
    }

    static MemorySegment at(long address, long size) {
        return ALL.asSlice(address, size);
    }

    static long[] longs(long address, long count) {
        return at(address, count * Long.BYTES).toArray(JAVA_LONG);
    }

    static String text(long address, long length) {
        return new String(at(address, length).toArray(JAVA_BYTE), StandardCharsets.UTF_8);
    }

    /** Text that ends with a NUL. No byte after that is read, as the page may end there. */
    static String text(long address) {
        long length = 0;
        while (ALL.get(JAVA_BYTE, address + length) != 0) {
            length++;
        }
        return text(address, length);
    }
}
