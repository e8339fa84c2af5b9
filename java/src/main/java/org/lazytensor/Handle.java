// SPDX-License-Identifier: MIT
package org.lazytensor;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Owns a reference to a C object. It is dropped when the handle is closed and no call is using it,
 * or when the handle and its segment are unreachable.
 */
@SuppressWarnings("restricted")
final class Handle {
    private static final Cleaner CLEANER = Cleaner.create();
    private static final int CLOSED = Integer.MIN_VALUE;

    /** What the cleaner holds, which must not lead back to the handle. */
    static final class Drop implements Runnable {
        long address;
        Call free;
        Footprint footprint;
        boolean closed;

        @Override
        public void run() {
            run(!closed);
        }

        void run(boolean forgotten) {
            free.call(address);
            if (footprint != null) {
                footprint.release(forgotten);
            }
        }
    }

    private final String kind;
    private final Drop drop = new Drop();
    private final Cleaner.Cleanable cleanable;
    // How many calls are using the object, with CLOSED once no more may start.
    private final AtomicInteger state = new AtomicInteger();
    // Guarded by this.
    private Arena arena;
    private volatile MemorySegment segment;

    /** The footprint is that of the memory which the object keeps, or null. */
    Handle(String kind, long address, Call free, Footprint footprint) {
        this.kind = kind;
        drop.address = address;
        drop.free = free;
        drop.footprint = footprint == null ? null : footprint.retain();
        cleanable = CLEANER.register(this, drop);
    }

    /** Takes another reference, which no cleaner watches, and which keeps the memory counted. */
    Drop share(Call ref) {
        long address = acquire();
        try {
            Drop shared = new Drop();
            shared.address = ref.call(address);
            shared.free = drop.free;
            shared.footprint = drop.footprint == null ? null : drop.footprint.retain();
            return shared;
        } finally {
            release();
        }
    }

    Footprint footprint() {
        return drop.footprint;
    }

    boolean isClosed() {
        return state.get() < 0;
    }

    void checkOpen() {
        if (isClosed()) {
            throw new IllegalStateException("the " + kind + " is closed");
        }
    }

    long acquire() {
        for (;;) {
            int seen = state.get();
            checkOpen();
            if (state.compareAndSet(seen, seen + 1)) {
                return drop.address;
            }
        }
    }

    void release() {
        if (state.decrementAndGet() == CLOSED) {
            free();
        }
        Reference.reachabilityFence(this);
    }

    private void free() {
        drop.closed = true;
        cleanable.clean();
        Reference.reachabilityFence(this);
    }

    /** Calls a function that takes only the object. */
    long get(Call getter) {
        long address = acquire();
        try {
            return getter.call(address);
        } finally {
            release();
        }
    }

    /** The segment, if it has been made; otherwise null. */
    MemorySegment segment() {
        return isClosed() ? null : segment;
    }

    /** Makes the object's one segment, which lasts until it is closed. */
    synchronized MemorySegment segment(MemorySegment memory) {
        acquire();
        try {
            if (segment == null) {
                arena = Arena.ofShared();
                // The segment's scope holds this action, and so keeps the cleaner from the handle.
                segment = memory.reinterpret(arena, _ -> Reference.reachabilityFence(this));
            }
            return segment;
        } finally {
            release();
        }
    }

    void close() {
        int before;
        synchronized (this) {
            if (arena != null) {
                // This waits out accesses, and throws if a native call or a channel has the memory.
                arena.close();
                arena = null;
            }
            do {
                before = state.get();
            } while (!state.compareAndSet(before, before | CLOSED));
        }
        if (before == 0) {
            free();
        }
    }
}
