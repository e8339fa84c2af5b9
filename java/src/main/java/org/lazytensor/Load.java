// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Call.LT_LOAD_FREE;
import static org.lazytensor.Call.LT_LOAD_NEXT;
import static org.lazytensor.Call.LT_LOAD_START;
import static org.lazytensor.Call.LT_LOAD_WAIT;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** A load that has started. {@link #finish} must be called, once. */
final class Load {
    /** Starts a load. */
    interface Start {
        Load get() throws IOException;
    }

    private final long load;
    private final int results;

    /**
     * @param destinations one for each source; or null, to allocate results
     * @param cast the dtype for every item, whatever its own; or null
     */
    Load(List<Tensor> sources, List<Tensor> destinations, DType cast, LoadOptions options)
            throws IOException {
        Waits.checkInterrupt("the load");
        Footprint.collectIfGrown();
        int count = sources.size();
        results = destinations == null ? count : 0;
        try (Frame frame = new Frame()) {
            Struct.Pointer items = frame.array(Struct.LOAD_ITEM, count);
            for (int i = 0; i < count; i++) {
                long dest = destinations == null ? 0 : frame.use(destinations.get(i).handle);
                items.element(i).set("source", frame.use(sources.get(i).handle)).set("dest", dest)
                        .set("dtype", DType.code(cast));
            }
            frame.check(LT_LOAD_START.call(frame.out, items.address(), count, options.write(frame),
                    frame.error));
            load = frame.result();
        }
    }

    /** Waits, and returns the results that were allocated. Freeing the load cancels it. */
    List<Tensor> finish() throws IOException {
        Tensor[] tensors = new Tensor[results];
        try (Frame frame = new Frame()) {
            frame.check(Waits.until("the load", ms -> LT_LOAD_WAIT.call(load, ms, frame.error)));
            long index = frame.allocate(Long.BYTES);
            for (int i = 0; i < results; i++) {
                frame.check(LT_LOAD_NEXT.call(load, 0, index, frame.out, frame.error));
                tensors[(int) Memory.getLong(index)] = Tensor.allocated(frame.result());
            }
            return Arrays.asList(tensors);
        } finally {
            LT_LOAD_FREE.call(load);
        }
    }

    /** The load starts on the calling thread, so it follows the work now on the caller's stream. */
    static <T> CompletableFuture<T> async(Start start, Function<List<Tensor>, T> result) {
        Load load;
        try {
            load = start.get();
        } catch (IOException e) {
            return CompletableFuture.failedFuture(e);
        }
        return Waits.async(load::finish, result, tensors -> tensors.forEach(Tensor::close));
    }
}
