// SPDX-License-Identifier: MIT
package org.lazytensor;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.lazytensor.Constants.EAGAIN;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Function;

/** Waiting for the library in ways that an interrupt ends. */
@SuppressWarnings("restricted")
final class Waits {
    private static final int SLICE_MS = 20;

    /** A call with a timeout, which gives -EAGAIN if that expires. */
    interface Attempt {
        long within(int milliseconds);
    }

    /** Work that has started, and that this waits for and frees. */
    interface Finish<T> {
        T get() throws IOException;
    }

    private Waits() {}

    static void checkInterrupt(String what) throws InterruptedIOException {
        if (Thread.currentThread().isInterrupted()) {
            throw new InterruptedIOException(what + " was interrupted");
        }
    }

    /**
     * Returns the first result that is not a timeout. A virtual thread would hold its carrier while
     * it waited in C, so it polls, and sleeps for a small share of the time that has passed.
     */
    static int until(String what, Attempt attempt) throws InterruptedIOException {
        boolean virtual = Thread.currentThread().isVirtual();
        long start = virtual ? System.nanoTime() : 0;
        for (;;) {
            checkInterrupt(what);
            int result = (int) attempt.within(virtual ? 0 : SLICE_MS);
            if (result != -EAGAIN) {
                return result;
            }
            if (virtual) {
                long pause = (System.nanoTime() - start) / 32;
                LockSupport.parkNanos(Math.clamp(pause, 50_000, SLICE_MS * 1_000_000L));
            }
        }
    }

    /**
     * Finishes on a virtual thread, which is interrupted if the future is cancelled or times out. A
     * result that comes too late for the future is discarded.
     */
    static <T, R> CompletableFuture<R> async(Finish<T> finish, Function<T, R> present,
            Consumer<T> discard) {
        CompletableFuture<R> future = new CompletableFuture<>();
        Thread waiter = Thread.ofVirtual().name("lazytensor").start(() -> {
            try {
                T result = finish.get();
                if (!future.complete(present.apply(result))) {
                    discard.accept(result);
                }
            } catch (IOException | RuntimeException | Error e) {
                future.completeExceptionally(e);
            }
        });
        future.whenComplete((_, failure) -> {
            if (failure != null && Thread.currentThread() != waiter) {
                waiter.interrupt();
            }
        });
        return future;
    }

    static CompletableFuture<Void> async(Finish<Void> finish) {
        return async(finish, nothing -> nothing, _ -> {});
    }

    /** An lt_progress_fn that stops its call if the thread is interrupted. Made on first use. */
    static final class Progress {
        static final long STOP_IF_INTERRUPTED = link();

        private Progress() {}

        private static int interrupted(long progress, long argument) {
            return Thread.currentThread().isInterrupted() ? 1 : 0;
        }

        private static long link() {
            try {
                var target = MethodHandles.lookup().findStatic(Progress.class, "interrupted",
                        MethodType.methodType(int.class, long.class, long.class));
                var descriptor = FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG);
                return Linker.nativeLinker().upcallStub(target, descriptor, Arena.global())
                        .address();
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        }
    }
}
