// SPDX-License-Identifier: MIT
package org.lazytensor;

/** How a file is mapped. With none, the memory is read-only, and is read when it is touched. */
public enum MapOption {
    /** The memory is writable, and the file never changes. */
    COPY_ON_WRITE,
    /** The memory is writable, and writes reach the file. */
    SHARED_WRITE,
    /** Start reading a tensor's pages in the background. */
    PREFETCH,
    /** Read a tensor's pages now, and lock them in memory until it is closed. */
    PIN;

    static long flags(MapOption... options) {
        long flags = 0;
        for (MapOption option : options) {
            flags |= 1L << option.ordinal();
        }
        return flags;
    }
}
