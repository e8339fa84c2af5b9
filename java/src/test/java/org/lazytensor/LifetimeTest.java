// SPDX-License-Identifier: MIT
package org.lazytensor;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.junit.jupiter.api.Assertions.*;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;

class LifetimeTest extends Fixtures {
    private static Tensor map(String path) throws IOException {
        try (TensorFile file = TensorFile.open(path); Tensor lazy = file.tensor("x")) {
            return lazy.map();
        }
    }

    /** Returns when the cleaner has freed a tensor that was forgotten just now. */
    private void collect() throws Exception {
        String path = matrix("witness.safetensors", 1, 1);
        map(path);
        await(() -> {
            System.gc();
            return !isMapped(path);
        });
    }

    @Test
    void whatIsClosedThrows() throws IOException {
        TensorFile file = TensorFile.open(model());
        Tensor tensor = file.tensor("weight").load();
        Tensor view = tensor.select(0, 1);
        Mapping mapping = Mapping.open(path("model.safetensors"));
        Dataset dataset = Dataset.of(Field.of("x", tensor));
        List<MemorySegment> segments = List.of(tensor.segment(), tensor.segment().asSlice(4),
                mapping.segment());
        ByteBuffer buffer = tensor.segment().asByteBuffer();
        for (int twice = 0; twice < 2; twice++) {
            file.close();
            tensor.close();
            mapping.close();
            dataset.close();
        }
        segments.forEach(segment -> closed(() -> segment.get(JAVA_BYTE, 0)));
        closed(buffer::get);
        closed(file::names);
        closed(tensor::segment);
        closed(() -> tensor.segment(Arena.global()));
        closed(tensor::address);
        closed(tensor::load);
        closed(tensor::loadAsync);
        closed(() -> view.loadInto(tensor));
        closed(() -> Tensors.save(path("x.npy"), Map.of("x", tensor)));
        closed(() -> mapping.pin(0, 1));
        closed(() -> new Loader(dataset, new LoaderOptions(1)));
        assertEquals(6, view.segment().get(JAVA_FLOAT, 0));
    }

    @Test
    void closingFreesAtOnce() throws IOException {
        String path = matrix("x.safetensors", 2, 2);
        try (Tensor x = map(path)) {
            assertTrue(x.segment().isNative() && isMapped(path));
        }
        assertFalse(isMapped(path));
    }

    @Test
    void aSegmentKeepsAForgottenTensorUntilItIsForgottenToo() throws Exception {
        String path = matrix("x.safetensors", 2, 2);
        MemorySegment[] slice = {map(path).segment().asSlice(12)};
        collect();
        assertTrue(isMapped(path));
        assertEquals(3, slice[0].get(JAVA_FLOAT, 0));
        slice[0] = null;
        await(() -> {
            System.gc();
            return !isMapped(path);
        });
    }

    @Test
    void anArenaKeepsTheMemoryOfItsSegment() throws Exception {
        String path = matrix("x.safetensors", 2, 2);
        Arena arena = Arena.ofConfined();
        MemorySegment segment;
        try (Tensor x = map(path)) {
            segment = x.segment(arena);
        }
        assertTrue(segment.isReadOnly());
        assertEquals(3, segment.get(JAVA_FLOAT, 12));
        arena.close();
        assertFalse(isMapped(path));
        try (Tensor x = map(path)) {
            closed(() -> x.segment(arena));
        }
        assertFalse(isMapped(path));
    }

    /** With 3 GiB forgotten, this makes too little garbage on the heap for a collection. */
    @Test
    void forgottenMemoryStartsACollection() throws IOException {
        System.gc();
        WeakReference<Tensor> first = new WeakReference<>(Tensor.of(new int[1]));
        for (int i = 0; i < 12; i++) {
            try (Tensor closed = Tensor.allocate(Device.CPU, DType.U8, 256 << 20)) {
                closed.view();
            }
        }
        assertNull(first.get());
    }

    @Test
    void aTensorThatAChannelIsFillingStaysOpen() throws Exception {
        Pipe pipe = Pipe.open();
        Tensor tensor = Tensor.of(new byte[1 << 20]);
        FutureTask<Integer> write = new FutureTask<>(
                () -> pipe.sink().write(tensor.segment().asByteBuffer()));
        Thread.ofPlatform().start(write);
        ByteBuffer received = ByteBuffer.allocate(1 << 20);
        pipe.source().read(received.limit(1));
        assertThrows(IllegalStateException.class, tensor::close);
        for (received.limit(1 << 20); received.hasRemaining(); ) {
            pipe.source().read(received);
        }
        assertEquals(tensor.byteSize(), (long) write.get());
        tensor.close();
        closed(tensor::segment);
        pipe.sink().close();
        pipe.source().close();
    }

    /** Each use either gives the right value or says that the tensor is closed. */
    @Test
    void closingRacesWithEveryUse() throws Exception {
        int last = (1 << 18) - 1;
        String path = matrix("x.safetensors", 1, last + 1);
        try (ExecutorService platform = Executors.newCachedThreadPool();
                ExecutorService virtual = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int round = 0; round < 40; round++) {
                Tensor x = round % 2 == 0 ? map(path) : Tensor.of(counting(last + 1), 1, last + 1);
                MemorySegment segment = x.segment();
                List<Callable<Float>> uses = List.of(
                        () -> segment.toArray(JAVA_FLOAT)[last],
                        () -> x.segment().getAtIndex(JAVA_FLOAT, last),
                        () -> x.index("[0, -1]").toFloatArray()[0],
                        () -> (float) x.toDoubleArray()[last],
                        () -> x.loadAsync().get().toFloatArray()[last],
                        () -> {
                            Tensors.save(path("out.safetensors"), Map.of("x", x));
                            return map(path("out.safetensors")).toFloatArray()[last];
                        });
                // The close comes after a different number of uses in each round.
                CountDownLatch used = new CountDownLatch(round);
                List<Future<?>> users = new ArrayList<>();
                for (Callable<Float> use : uses) {
                    ExecutorService threads = round % 4 < 2 ? platform : virtual;
                    users.add(threads.submit(() -> repeat(use, last, used)));
                }
                used.await();
                x.close();
                for (Future<?> user : users) {
                    user.get();
                }
                uses.forEach(use -> closed(use::call));
            }
        }
    }

    private static Void repeat(Callable<Float> use, float expected, CountDownLatch used)
            throws Exception {
        try {
            for (int i = 0; i < 10; i++) {
                used.countDown();
                assertEquals(expected, use.call());
            }
        } catch (IllegalStateException e) {
            assertTrue(e.getMessage().contains("closed"), e.getMessage());
        }
        return null;
    }

    @Test
    void eachVirtualThreadGetsItsOwnError() throws Exception {
        try (TensorFile file = TensorFile.open(model());
                ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            List<Future<?>> results = new ArrayList<>();
            for (int i = 0; i < 500; i++) {
                String name = "absent" + i + "!";
                long value = (1L << 33) + i;
                results.add(threads.submit(() -> {
                    refused(name, () -> file.tensor(name));
                    refused("" + value, () -> Tensor.of(new long[] {value}).load(DType.I8));
                }));
            }
            for (Future<?> result : results) {
                result.get();
            }
        }
    }
}
