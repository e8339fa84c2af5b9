// SPDX-License-Identifier: MIT
package org.lazytensor;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.lazytensor.Call.*;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A dataset's samples in batches, which the library's threads prepare before they are asked for.
 *
 * {@snippet :
 * try (Loader loader = new Loader(dataset, new LoaderOptions(256).shuffle(7))) {
 *     for (Batch batch : loader) {  // one epoch
 *         try (batch) {
 *             train(batch.tensor("x").segment());
 *         }
 *     }
 * }
 * }
 */
public final class Loader implements Iterable<Batch>, AutoCloseable {
    /**
     * Where a loader is.
     *
     * @param epoch the epoch of the next batch
     * @param position how many of its samples all ranks have had
     * @param step that of the next batch, counted from the start of epoch 0
     * @param stepsLeft how many more batches this epoch has
     * @param warning why the order is slow on remote shards, and the remedy; or null
     */
    public record Status(long epoch, long position, long step, long stepsLeft, String warning) {}

    // By default, the least that the library prepares ahead.
    private static final long AHEAD_BYTES = 8 << 20;
    private static final long AHEAD_BATCHES = 4;

    private final Handle handle;
    private final long depth;
    private final List<String> names;
    // The C loader serves one thread at a time. Being fair lets others in between short waits.
    private final ReentrantLock lock = new ReentrantLock(true);

    /** Starts preparing epoch 0, and returns at once. */
    public Loader(Dataset dataset, LoaderOptions options) throws IOException {
        Footprint.collectIfGrown();
        try (Frame frame = new Frame()) {
            frame.check(LT_LOADER_NEW.call(frame.out, frame.use(dataset.handle),
                    options.write(frame), frame.error));
            handle = new Handle("loader", frame.result(), LT_LOADER_FREE,
                    new Footprint(AHEAD_BYTES));
        }
        depth = options.depth == 0 ? AHEAD_BATCHES : options.depth;
        names = dataset.names;
    }

    private long enter() {
        long loader = handle.acquire();
        lock.lock();
        return loader;
    }

    private void leave() {
        lock.unlock();
        handle.release();
    }

    /** Calls a function that takes the loader and then these arguments. */
    private long call(Call call, long... arguments) {
        long[] words = new long[arguments.length + 1];
        System.arraycopy(arguments, 0, words, 1, arguments.length);
        words[0] = enter();
        try {
            return call.call(words);
        } finally {
            leave();
        }
    }

    /**
     * Returns the next batch, for the caller to close; or null at the end of an epoch, after which
     * the next begins. If this fails or is interrupted, the next call tries the same batch again.
     */
    public Batch next() throws IOException {
        Footprint.collectIfGrown();
        try (Frame frame = new Frame()) {
            // Given a millisecond, a virtual thread helps to make batches too.
            int taken = frame.check(Waits.until("the wait for a batch",
                    ms -> call(LT_LOADER_NEXT, Math.max(ms, 1), frame.out, frame.error)));
            if (taken == 0) {
                return null;
            }
            Batch batch = new Batch(frame, frame.result(), names);
            handle.footprint().growTo(depth * batch.bytes);
            return batch;
        }
    }

    /**
     * Returns the rest of the current epoch. Once it has said that it has no more, the loader is at
     * the start of the next. It takes no batch ahead, and throws {@link UncheckedIOException}.
     */
    @Override
    public Iterator<Batch> iterator() {
        return new Epoch();
    }

    private final class Epoch implements Iterator<Batch> {
        private boolean ended;
        private boolean hasMore;

        @Override
        public boolean hasNext() {
            try {
                if (!ended && !hasMore) {
                    hasMore = status().stepsLeft() > 0;
                    if (!hasMore) {
                        endEpoch();
                        ended = true;
                    }
                }
                return hasMore;
            } catch (IOException e) {
                throw new UncheckedIOException(e.getMessage(), e);
            }
        }

        @Override
        public Batch next() {
            try {
                Batch batch = hasNext() ? Loader.this.next() : null;
                hasMore = false;
                if (batch == null) {
                    ended = true;
                    throw new NoSuchElementException("the epoch has ended");
                }
                return batch;
            } catch (IOException e) {
                throw new UncheckedIOException(e.getMessage(), e);
            }
        }
    }

    /** Takes the end of the epoch, unless another thread has done so, and a batch would be lost. */
    private void endEpoch() throws IOException {
        lock.lock();
        try {
            if (status().stepsLeft() == 0) {
                next();
            }
        } finally {
            lock.unlock();
        }
    }

    /** Tells where the loader is. */
    public Status status() throws IOException {
        long loader = enter();
        try (Frame frame = new Frame()) {
            Struct.Pointer status = frame.struct(Struct.LOADER_STATUS);
            frame.check(LT_LOADER_QUERY.call(status.address(), loader, frame.error));
            long warning = status.get("warning");
            return new Status(status.get("epoch"), status.get("position"), status.get("step"),
                    status.get("steps_left"), warning == 0 ? null : Memory.text(warning));
        } finally {
            leave();
        }
    }

    /** Goes to the start of an epoch. */
    public void seekEpoch(long epoch) throws IOException {
        try (Frame frame = new Frame()) {
            frame.check(call(LT_LOADER_SEEK, Frame.notNegative(epoch, "the epoch"), 0,
                    frame.error));
        }
    }

    /** Goes to a step, counted from the start of epoch 0, without reading those before it. */
    public void seekStep(long step) throws IOException {
        try (Frame frame = new Frame()) {
            frame.check(call(LT_LOADER_SEEK_STEP, Frame.notNegative(step, "the step"),
                    frame.error));
        }
    }

    /** Returns the seed and the position, for a checkpoint. They are the same on every rank. */
    public byte[] state() {
        try (Frame frame = new Frame()) {
            long size = call(LT_LOADER_STATE, 0, 0);
            long state = frame.allocate(size);
            call(LT_LOADER_STATE, state, size);
            return Memory.at(state, size).toArray(JAVA_BYTE);
        }
    }

    /** Goes on from a {@link #state}, with its seed. The ranks and the batch size may differ. */
    public void restore(byte[] state) throws IOException {
        try (Frame frame = new Frame()) {
            frame.check(call(LT_LOADER_RESTORE, frame.copy(MemorySegment.ofArray(state)),
                    state.length, frame.error));
        }
    }

    /** Stops the loader. Batches that were taken stay valid. */
    @Override
    public void close() {
        handle.close();
    }
}
