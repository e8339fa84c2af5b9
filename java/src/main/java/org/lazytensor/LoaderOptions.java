// SPDX-License-Identifier: MIT
package org.lazytensor;

import java.util.Objects;

/** How batches are made; see {@code lt_loader_new(3)}. Each method returns these options. */
public final class LoaderOptions {
    /** The order of an epoch's samples, which depends only on the options, seed and epoch. */
    public enum Order {
        /** As they are stored. */
        SEQUENTIAL,
        /** Shuffled. */
        SHUFFLE,
        /** For slow storage: blocks are shuffled, and the samples of a few at a time. */
        BLOCKS,
        /** For padded samples: shuffled, and then each block is sorted by length. */
        LENGTHS
    }

    /** What becomes of an epoch's last step if it is short. Every rank has as many steps. */
    public enum Tail {
        /** Its batches are short, but never empty. */
        KEEP,
        /** It is left out. */
        DROP,
        /** It is filled with repeats, which {@link Batch#padding} counts. */
        PAD
    }

    private final long batchSize;
    private Order order = Order.SEQUENTIAL;
    private Tail tail = Tail.KEEP;
    private Device device = Device.CPU;
    private long seed;
    private long stream;
    private long rank;
    private long world;
    long depth;

    /** Makes options for batches of so many samples on each rank, in order and on the CPU. */
    public LoaderOptions(long batchSize) {
        this.batchSize = Frame.notNegative(batchSize, "the batch size");
    }

    /** Shuffles each epoch by this seed. */
    public LoaderOptions shuffle(long seed) {
        return order(Order.SHUFFLE, seed);
    }

    /** Chooses the order, and its seed. */
    public LoaderOptions order(Order order, long seed) {
        this.order = Objects.requireNonNull(order);
        this.seed = seed;
        return this;
    }

    /** Chooses what becomes of a short last step; by default it is kept. */
    public LoaderOptions tail(Tail tail) {
        this.tail = Objects.requireNonNull(tail);
        return this;
    }

    /** Takes one rank's share. By default, torchrun's, mpirun's or srun's variables say which. */
    public LoaderOptions rank(int rank, int world) {
        this.rank = Frame.notNegative(rank, "rank");
        this.world = Frame.notNegative(world, "world");
        return this;
    }

    /** Delivers batches on this device. */
    public LoaderOptions device(Device device) {
        this.device = Objects.requireNonNull(device);
        return this;
    }

    /** Names the {@code CUstream} that batches are used on. It must outlive them and the loader. */
    public LoaderOptions stream(long stream) {
        this.stream = stream;
        return this;
    }

    /** Prepares so many batches ahead; by default 8 MiB of them, and from 4 to 32. */
    public LoaderOptions depth(int batches) {
        depth = Frame.notNegative(batches, "depth");
        return this;
    }

    long write(Frame frame) {
        return frame.struct(Struct.LOADER_OPTS).set("batch_size", batchSize).set("seed", seed)
                .set("device", device.word()).set("stream", stream).set("order", order.ordinal())
                .set("tail", tail.ordinal()).set("rank", rank).set("world", world)
                .set("depth", depth).set("flags", Constants.LT_LOADER_HELP)
                .set("progress", Waits.Progress.STOP_IF_INTERRUPTED).address();
    }
}
