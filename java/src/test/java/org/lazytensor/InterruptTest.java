// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.junit.jupiter.api.Assertions.*;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A server that has stopped answering keeps each call waiting until the test acts. */
class InterruptTest extends Fixtures {
    private Server server;
    private Tensor remote;

    @BeforeEach
    void open() throws IOException {
        matrix("x.safetensors", 1000, 1000);
        server = new Server(folder);
        remote = TensorFile.open(server.url("x.safetensors")).tensor("x");
        server.stall();
    }

    @AfterEach
    void close() {
        server.close();
    }

    private void interrupt(boolean virtual, Executable call) throws Exception {
        FutureTask<Boolean> task = new FutureTask<>(() -> {
            assertThrows(InterruptedIOException.class, call);
            return Thread.currentThread().isInterrupted();
        });
        Thread thread = (virtual ? Thread.ofVirtual() : Thread.ofPlatform()).start(task);
        server.awaitRequest();
        thread.interrupt();
        assertTrue(task.get());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aLoadIsCancelled(boolean virtual) throws Exception {
        interrupt(virtual, remote::load);
        server.resume();
        assertArrayEquals(counting(1_000_000), remote.load().toFloatArray());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anOpenIsCancelled(boolean virtual) throws Exception {
        interrupt(virtual, () -> TensorFile.open(server.url("x.safetensors")));
    }

    @Test
    void aCopyIsCancelled() throws Exception {
        interrupt(false, remote::toFloatArray);
    }

    @Test
    void aCancelledSaveKeepsTheOldContent() throws Exception {
        Files.writeString(folder.resolve("out.npy"), "old");
        interrupt(false, () -> Tensors.save(path("out.npy"), Map.of("x", remote)));
        assertEquals("old", Files.readString(folder.resolve("out.npy")));
    }

    /** The second save waits for the first, which can end only by being cancelled. */
    @Test
    void cancellingAFutureCancelsItsSave() throws Exception {
        var future = Tensors.saveAsync(path("out.npy"), Map.of("x", remote), new SaveOptions());
        server.awaitRequest();
        assertTrue(future.cancel(true));
        Tensors.save(path("out.npy"), Map.of("x", weight()));
        assertEquals(24, TensorFile.open(path("out.npy")).tensors().values().iterator().next()
                .elementCount());
    }

    /** The load holds its destination, whose mapping goes only when the load has ended. */
    @Test
    void cancellingAFutureCancelsItsLoad() throws Exception {
        String path = matrix("destination.safetensors", 1000, 1000);
        CompletableFuture<Void> future;
        try (TensorFile file = TensorFile.open(path); Tensor lazy = file.tensor("x");
                Tensor destination = lazy.map(MapOption.COPY_ON_WRITE)) {
            future = Tensors.loadIntoAsync(Map.of("x", remote), Map.of("x", destination),
                    new LoadOptions());
        }
        server.awaitRequest();
        assertTrue(isMapped(path) && future.cancel(true));
        await(() -> !isMapped(path));
    }

    @Test
    void aWaitForABatchEndsAndLosesNothing() throws Exception {
        try (Loader loader = new Loader(Dataset.of(Field.of("x", remote)),
                new LoaderOptions(500))) {
            interrupt(false, loader::next);
            server.resume();
            assertArrayEquals(counting(500_000), loader.next().tensor("x").toFloatArray());
        }
    }

    @Test
    void closingALoaderEndsAnotherThreadsWait() throws Exception {
        Loader loader = new Loader(Dataset.of(Field.of("x", remote)), new LoaderOptions(500));
        FutureTask<Batch> task = new FutureTask<>(loader::next);
        Thread.ofPlatform().start(task);
        server.awaitRequest();
        loader.close();
        fails(ExecutionException.class, "the loader is closed", task::get);
    }

    @Test
    void aLoadGoesOnWhenItsSourceIsClosed() throws Exception {
        Future<Tensor> future = remote.loadAsync();
        server.awaitRequest();
        remote.close();
        server.resume();
        assertArrayEquals(counting(1_000_000), future.get().toFloatArray());
    }

    @Test
    void waitingVirtualThreadsLeaveTheirCarriersFree() throws Exception {
        List<Future<Tensor>> futures = new ArrayList<>();
        for (int i = 0; i < 2 * Runtime.getRuntime().availableProcessors(); i++) {
            futures.add(remote.select(0, 999).loadAsync());
        }
        server.awaitRequest();
        Thread.ofVirtual().start(server::resume).join();
        for (Future<Tensor> future : futures) {
            assertEquals(999_000, future.get().toFloatArray()[0]);
        }
    }
}
