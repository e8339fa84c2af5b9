// SPDX-License-Identifier: MIT
package org.lazytensor;

import java.util.concurrent.atomic.AtomicInteger;

/**
 * Native memory that some handles share: a tensor's and its views', a batch's, or a loader's.
 *
 * <p>The garbage collector sees only the small handles, and could leave forgotten ones until the
 * machine's memory had run out. So, as for direct buffers, growth of the total starts a collection.
 */
final class Footprint {
    private static final long LEAST_GROWTH = Math.min(1L << 30, Call.LT_MEMORY_LIMIT.call() / 8);

    // Guarded by the class.
    private static long total;
    private static long threshold = LEAST_GROWTH;

    // Changed under the class's lock.
    private volatile long bytes;
    private final AtomicInteger handles = new AtomicInteger();

    /** It must be given to a handle. */
    Footprint(long bytes) {
        this.bytes = bytes;
        synchronized (Footprint.class) {
            total += bytes;
        }
    }

    private static long nextThreshold() {
        return total + Math.max(LEAST_GROWTH, total / 4);
    }

    /** Called before more memory is taken. */
    static void collectIfGrown() {
        synchronized (Footprint.class) {
            if (total <= threshold) {
                return;
            }
            threshold = nextThreshold();
        }
        System.gc();
    }

    /** Raises it to so many bytes, unless it has been released. */
    void growTo(long least) {
        if (least <= bytes) {
            return;
        }
        synchronized (Footprint.class) {
            if (least > bytes && handles.get() > 0) {
                total += least - bytes;
                bytes = least;
            }
        }
    }

    Footprint retain() {
        handles.incrementAndGet();
        return this;
    }

    /** Closing leaves the threshold, so a program that forgets nothing soon has no collections. */
    void release(boolean forgotten) {
        if (handles.decrementAndGet() > 0) {
            return;
        }
        synchronized (Footprint.class) {
            total -= bytes;
            if (forgotten) {
                threshold = Math.min(threshold, nextThreshold());
            }
        }
    }
}
