// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Call.LT_SAVE_CANCEL;
import static org.lazytensor.Call.LT_SAVE_FREE;
import static org.lazytensor.Call.LT_SAVE_START;
import static org.lazytensor.Call.LT_SAVE_WAIT;
import static org.lazytensor.Constants.LT_FOREVER;
import static org.lazytensor.Constants.LT_SAVE_CAPTURED;
import static org.lazytensor.Constants.LT_SAVE_DURABLE;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.List;
import java.util.Map;

/** A save that has started. {@link #finish} must be called, once, unless {@link #capture} fails. */
final class Save {
    private final long save;

    Save(String path, Map<String, Tensor> tensors, SaveOptions options, boolean background)
            throws IOException {
        List<Map.Entry<String, Tensor>> entries = List.copyOf(tensors.entrySet());
        try (Frame frame = new Frame()) {
            Struct.Pointer items = frame.array(Struct.SAVE_ITEM, entries.size());
            for (int i = 0; i < entries.size(); i++) {
                items.element(i).set("tensor", frame.use(entries.get(i).getValue().handle));
                frame.setText(items.element(i), "name", "name_len", entries.get(i).getKey());
            }
            long name = frame.text(path);
            Struct.Pointer opts = options.write(frame, background);
            // Starting waits for any other writer of the path. A timeout of 0 would be no limit.
            frame.check(Waits.until("the save",
                    ms -> LT_SAVE_START.call(frame.out, name, items.address(), entries.size(),
                            opts.set("lock_timeout_ms", Math.max(ms, 1)).address(), frame.error)));
            save = frame.result();
        }
    }

    private void await(int stage) throws IOException {
        try (Frame frame = new Frame()) {
            int result;
            try {
                result = Waits.until("the save",
                        ms -> LT_SAVE_WAIT.call(save, stage, ms, frame.error));
            } catch (InterruptedIOException e) {
                // It may be too late to cancel, and the caller must know what the path holds.
                LT_SAVE_CANCEL.call(save);
                result = (int) LT_SAVE_WAIT.call(save, LT_SAVE_DURABLE, LT_FOREVER, frame.error);
            }
            frame.check(result);
        }
    }

    /** Waits until the tensors may be changed. */
    void capture() throws IOException {
        try {
            await(LT_SAVE_CAPTURED);
        } catch (IOException | RuntimeException e) {
            LT_SAVE_FREE.call(save);
            throw e;
        }
    }

    Void finish() throws IOException {
        try {
            await(LT_SAVE_DURABLE);
            return null;
        } finally {
            LT_SAVE_FREE.call(save);
        }
    }
}
