// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Call.*;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** Fields that have the same number of samples. It serves any number of {@link Loader}s. */
public final class Dataset implements AutoCloseable {
    final Handle handle;
    /** The names of the fields. */
    final List<String> names;

    private Dataset(long dataset, List<String> names) {
        handle = new Handle("dataset", dataset, LT_DATASET_UNREF, null);
        this.names = names;
    }

    /** Checks that the fields' shards agree, and makes a dataset of them. */
    public static Dataset of(Field... fields) throws IOException {
        try (Frame frame = new Frame()) {
            Struct.Pointer array = frame.array(Struct.FIELD, fields.length);
            List<String> names = new ArrayList<>();
            for (Field field : fields) {
                field.write(frame, array.element(names.size()));
                names.add(field.name);
            }
            Struct.Pointer opts = frame.struct(Struct.DATASET_OPTS)
                    .set("progress", Waits.Progress.STOP_IF_INTERRUPTED);
            frame.check(LT_DATASET_NEW.call(frame.out, array.address(), fields.length,
                    opts.address(), frame.error));
            return new Dataset(frame.result(), List.copyOf(names));
        }
    }

    /**
     * Makes a dataset whose loaders draw from the sources in proportion to their weights, or with
     * none, to their sizes. See {@code lt_dataset_mix(3)}.
     */
    public static Dataset mix(List<Dataset> sources, double... weights) throws IOException {
        List<Dataset> all = List.copyOf(sources);
        if (weights.length != 0 && weights.length != all.size()) {
            throw new IllegalArgumentException("the mixture has " + all.size() + " sources, and "
                    + weights.length + " weights");
        }
        try (Frame frame = new Frame()) {
            long[] datasets = all.stream().mapToLong(source -> frame.use(source.handle)).toArray();
            long shares = weights.length == 0 ? 0 : frame.copy(MemorySegment.ofArray(weights));
            Struct.Pointer opts = frame.struct(Struct.MIX_OPTS).set("weights", shares)
                    .set("progress", Waits.Progress.STOP_IF_INTERRUPTED);
            frame.check(LT_DATASET_MIX.call(frame.out, frame.longs(datasets), datasets.length,
                    opts.address(), frame.error));
            return new Dataset(frame.result(), all.getFirst().names);
        }
    }

    /** Makes a dataset of the samples that a vector of integers names, or a BOOL mask picks. */
    public Dataset subset(Tensor indices) throws IOException {
        try (Frame frame = new Frame()) {
            frame.check(LT_DATASET_SUBSET.call(frame.out, frame.use(handle),
                    frame.use(indices.handle), frame.error));
            return new Dataset(frame.result(), names);
        }
    }

    /**
     * Deals the samples out into subsets, at random by the seed.
     *
     * @param sizes fractions that add up to 1, or numbers of samples that add up to the dataset's
     */
    public List<Dataset> split(long seed, double... sizes) {
        try (Frame frame = new Frame()) {
            long parts = frame.allocate((long) sizes.length * Long.BYTES);
            Struct.Pointer opts = frame.struct(Struct.SPLIT_OPTS).set("seed", seed)
                    .set("order", LoaderOptions.Order.SHUFFLE.ordinal());
            frame.checkArguments(LT_DATASET_SPLIT.call(parts, frame.use(handle),
                    frame.copy(MemorySegment.ofArray(sizes)), sizes.length, opts.address(),
                    frame.error));
            List<Dataset> subsets = new ArrayList<>();
            for (long part : Memory.longs(parts, sizes.length)) {
                subsets.add(new Dataset(part, names));
            }
            return subsets;
        }
    }

    /** Returns how many samples it has. */
    public long size() {
        return handle.get(LT_DATASET_SAMPLES);
    }

    /** Closes it. Its loaders, subsets and mixtures stay valid. */
    @Override
    public void close() {
        handle.close();
    }
}
