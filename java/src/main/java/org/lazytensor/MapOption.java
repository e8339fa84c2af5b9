// SPDX-License-Identifier: MIT
package org.lazytensor;

/** How a file is mapped. With none, the memory is read-only, and is read when it is touched. */
public enum MapOption {
    /** The memory is writable, and the file never changes. */
    COPY_ON_WRITE(1 << 0),
    /** The memory is writable, and writes reach the file. */
    SHARED_WRITE(1 << 1),
    /** Start reading a tensor's pages in the background. */
    PREFETCH(1 << 2),
    /** Read a tensor's pages now, and lock them in memory until it is closed. */
    PIN(1 << 3),
    /** Refuse a tensor that is not aligned for its element type. */
    ALIGNED(1 << 27);

    private final long flag;

    MapOption(long flag) {
        this.flag = flag;
    }

    static long flags(MapOption... options) {
        long flags = 0;
        for (MapOption option : options) {
            flags |= option.flag;
        }
        return flags;
    }
}
