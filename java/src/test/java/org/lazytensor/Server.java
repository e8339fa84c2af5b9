// SPDX-License-Identifier: MIT
package org.lazytensor;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;

/** Serves ranges of a folder's files on loopback, and can hold its replies back. */
final class Server implements AutoCloseable {
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Semaphore held = new Semaphore(0);
    private final HttpServer server;
    private final Path folder;
    private volatile boolean stalled;

    Server(Path folder) throws IOException {
        this.folder = folder;
        server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/", this::reply);
        server.setExecutor(threads);
        server.start();
    }

    String url(String name) {
        return "http://127.0.0.1:" + server.getAddress().getPort() + "/" + name;
    }

    void stall() {
        stalled = true;
    }

    void resume() {
        stalled = false;
    }

    /** Waits until a request is being held back. */
    void awaitRequest() throws InterruptedException {
        held.acquire();
    }

    private void reply(HttpExchange exchange) throws IOException {
        try (exchange) {
            if (stalled) {
                held.release();
                Fixtures.await(() -> !stalled);
            }
            Path file = folder.resolve(exchange.getRequestURI().getPath().substring(1));
            if (!Files.isRegularFile(file)) {
                exchange.sendResponseHeaders(404, -1);
                return;
            }
            byte[] bytes = Files.readAllBytes(file);
            String[] range = exchange.getRequestHeaders().getFirst("Range").split("[=-]");
            int first = Integer.parseInt(range[1]);
            int last = Math.min(Integer.parseInt(range[2]), bytes.length - 1);
            exchange.getResponseHeaders().set("ETag", "\"1\"");
            exchange.getResponseHeaders().set("Content-Range",
                    "bytes " + first + "-" + last + "/" + bytes.length);
            exchange.sendResponseHeaders(206, last - first + 1);
            exchange.getResponseBody().write(bytes, first, last - first + 1);
        } catch (Exception e) {
            throw new IOException(e);
        }
    }

    @Override
    public void close() {
        resume();
        server.stop(0);
        threads.shutdownNow();
    }
}
