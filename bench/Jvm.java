// SPDX-License-Identifier: MIT
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.lazytensor.*;

/**
 * The jobs of jvm.c, and a load by FileChannel. {@code Jvm JOB PATH REPEATS}
 *
 * <p>It does the job so many times, and prints the time of each and a check of what was read.
 */
public final class Jvm {
    private static long started;
    private static double seconds;

    private Jvm() {}

    private static void stop() {
        seconds = (System.nanoTime() - started) / 1e9;
    }

    private static long lastByte(MemorySegment segment) {
        return Byte.toUnsignedLong(segment.get(JAVA_BYTE, segment.byteSize() - 1));
    }

    private static long last(String path) throws IOException {
        try (TensorFile file = TensorFile.open(path); Tensor lazy = file.tensor("large");
                Tensor view = lazy.map()) {
            long check = lastByte(view.segment());
            stop();
            return check;
        }
    }

    private static long load(String path) throws IOException {
        try (TensorFile file = TensorFile.open(path)) {
            Map<String, Tensor> tensors = file.load();
            long check = 0;
            for (Tensor tensor : tensors.values()) {
                check += lastByte(tensor.segment());
            }
            stop();
            tensors.values().forEach(Tensor::close);
            return check;
        }
    }

    private static long epoch(String path, boolean confined) throws IOException {
        long check = 0;
        try (Dataset dataset = Dataset.of(Field.of("x", path));
                Loader loader = new Loader(dataset, new LoaderOptions(256).shuffle(1).rank(0, 1))) {
            for (Batch batch : loader) {
                try (batch; Arena arena = confined ? Arena.ofConfined() : null) {
                    Tensor x = batch.tensor("x");
                    check = check * 31 + lastByte(confined ? x.segment(arena) : x.segment());
                }
            }
            stop();
        }
        return check;
    }

    /** The tensors' sizes are found before the clock starts, as the JDK has no reader of JSON. */
    private static long channel(String path, int threads) throws Exception {
        List<Long> sizes = new ArrayList<>();
        try (TensorFile file = TensorFile.open(path)) {
            file.tensors().values().forEach(tensor -> sizes.add(tensor.byteSize()));
        }
        started = System.nanoTime();
        try (FileChannel channel = FileChannel.open(Path.of(path));
                Arena arena = Arena.ofShared()) {
            long[] offsets = new long[sizes.size() + 1];
            offsets[sizes.size()] = channel.size();
            for (int i = sizes.size() - 1; i >= 0; i--) {
                offsets[i] = offsets[i + 1] - sizes.get(i);
            }
            MemorySegment[] segments = new MemorySegment[sizes.size()];
            AtomicInteger next = new AtomicInteger();
            List<Thread> readers = new ArrayList<>();
            for (int t = 0; t < threads; t++) {
                readers.add(Thread.ofPlatform().start(() -> {
                    for (int i; (i = next.getAndIncrement()) < segments.length; ) {
                        segments[i] = read(channel, offsets[i], arena.allocate(sizes.get(i), 64));
                    }
                }));
            }
            for (Thread reader : readers) {
                reader.join();
            }
            long check = 0;
            for (MemorySegment segment : segments) {
                check += lastByte(segment);
            }
            stop();
            return check;
        }
    }

    private static MemorySegment read(FileChannel channel, long offset, MemorySegment segment) {
        try {
            for (long done = 0; done < segment.byteSize(); ) {
                long length = Math.min(segment.byteSize() - done, 1 << 30);
                done += channel.read(segment.asSlice(done, length).asByteBuffer(), offset + done);
            }
            return segment;
        } catch (IOException e) {
            throw new java.io.UncheckedIOException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        double[] times = new double[Integer.parseInt(args[2])];
        long check = 0;
        for (int i = 0; i < times.length; i++) {
            started = System.nanoTime();
            check = switch (args[0]) {
                case "last" -> last(args[1]);
                case "load" -> load(args[1]);
                case "epoch" -> epoch(args[1], false);
                case "epoch-confined" -> epoch(args[1], true);
                case "channel" -> channel(args[1], 1);
                case "channels" -> channel(args[1], Runtime.getRuntime().availableProcessors());
                default -> throw new IllegalArgumentException(args[0]);
            };
            times[i] = seconds;
        }
        System.out.println("{\"times\": " + java.util.Arrays.toString(times) + ", \"check\": "
                + Long.toUnsignedString(check) + "}");
    }
}
