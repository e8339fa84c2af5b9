// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Call.*;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A batch from a {@link Loader}, complete on its device. Closing it closes the tensors that it has
 * given, and lets the loader use their memory again. A {@link Tensor#view} of one outlives it.
 */
public final class Batch implements AutoCloseable {
    final long bytes;
    private final Handle handle;
    // The tensors that have been given, by their addresses in C. Guarded by itself.
    private final Map<Long, Tensor> given = new HashMap<>();

    Batch(Frame frame, long batch, List<String> fields) {
        long sum = 0;
        for (String field : fields) {
            sum += LT_TENSOR_NBYTES.call(LT_BATCH_TENSOR.call(batch, frame.text(field)));
        }
        bytes = sum;
        handle = new Handle("batch", batch, LT_BATCH_FREE, new Footprint(bytes));
    }

    /** Returns how many samples it has. */
    public int size() {
        return Math.toIntExact(handle.get(LT_BATCH_SIZE));
    }

    /** Returns how many of its last samples are repeats that fill it up. */
    public int padding() {
        return Math.toIntExact(handle.get(LT_BATCH_PADDING));
    }

    /** Returns each sample's number in the dataset that has its fields. */
    public long[] indices() {
        return numbers(LT_BATCH_INDICES);
    }

    /** Returns which source of a mixture each sample is from, or null for other datasets. */
    public long[] sources() {
        return numbers(LT_BATCH_SOURCES);
    }

    private long[] numbers(Call getter) {
        long batch = handle.acquire();
        try {
            long array = getter.call(batch);
            return array == 0 ? null : Memory.longs(array, LT_BATCH_SIZE.call(batch));
        } finally {
            handle.release();
        }
    }

    /** Returns a field's values, which are contiguous and writable. */
    public Tensor tensor(String field) {
        try (Frame frame = new Frame()) {
            return give(LT_BATCH_TENSOR.call(frame.use(handle), frame.text(field)), "values",
                    field);
        }
    }

    /** Returns the length of each sample of a field whose samples vary in length, as I64. */
    public Tensor lengths(String field) {
        try (Frame frame = new Frame()) {
            return give(LT_BATCH_LENGTHS.call(frame.use(handle), frame.text(field)), "lengths",
                    field);
        }
    }

    /** Returns one of the {@linkplain Field#extras extras} that a field has asked for. */
    public Tensor extra(String field, Field.Extra extra) {
        try (Frame frame = new Frame()) {
            return give(LT_BATCH_EXTRA.call(frame.use(handle), frame.text(field), extra.flag()),
                    extra.name(), field);
        }
    }

    /** Returns the rows of the longest document in a field's extras, or 0 if it has none. */
    public long maxSeqlen(String field) {
        try (Frame frame = new Frame()) {
            return LT_BATCH_MAX_SEQLEN.call(frame.use(handle), frame.text(field));
        }
    }

    private Tensor give(long borrowed, String what, String field) {
        if (borrowed == 0) {
            throw new IllegalArgumentException("the batch has no " + what + " of a field " + field);
        }
        synchronized (given) {
            // The batch may have been closed since the call began.
            handle.checkOpen();
            Tensor tensor = given.get(borrowed);
            if (tensor == null || tensor.handle.isClosed()) {
                tensor = new Tensor(LT_TENSOR_REF.call(borrowed), handle.footprint());
                given.put(borrowed, tensor);
            }
            return tensor;
        }
    }

    /** Closes it and its tensors, as {@link Tensor#close} does. */
    @Override
    public void close() {
        synchronized (given) {
            for (Tensor tensor : given.values()) {
                tensor.close();
            }
            handle.close();
        }
    }
}
