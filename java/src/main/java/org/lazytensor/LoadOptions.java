// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Constants.LT_LOAD_KEEP_CACHED;
import static org.lazytensor.Constants.LT_LOAD_MAP;
import static org.lazytensor.Constants.LT_LOAD_NO_VERIFY;
import static org.lazytensor.Constants.LT_LOAD_PIN;
import static org.lazytensor.Constants.LT_LOAD_SATURATE;

import java.util.Objects;

/** How tensors are loaded; see {@code lt_load_start(3)}. Each method returns these options. */
public final class LoadOptions {
    DType dtype;
    private Device device = Device.CPU;
    private long stream;
    private long flags;

    /** Makes the defaults: to the CPU, with no cast. */
    public LoadOptions() {}

    /**
     * Casts or dequantises to this dtype. A load of many tensors casts only those that are floats
     * or are quantised, and leaves a model's integers alone.
     */
    public LoadOptions dtype(DType dtype) {
        this.dtype = dtype;
        return this;
    }

    /** Allocates the results on this device. */
    public LoadOptions device(Device device) {
        this.device = Objects.requireNonNull(device);
        return this;
    }

    /**
     * Names the {@code CUstream} or {@code cudaStream_t} that the GPU or pinned memory is used on.
     * The load first waits for the work that is on it. It must outlive the results.
     */
    public LoadOptions stream(long stream) {
        this.stream = stream;
        return this;
    }

    /** Reads cold bytes through the page cache, and not around it. */
    public LoadOptions keepCached() {
        flags |= LT_LOAD_KEEP_CACHED;
        return this;
    }

    /** Checks no checksums. */
    public LoadOptions noVerify() {
        flags |= LT_LOAD_NO_VERIFY;
        return this;
    }

    /** Clamps a value that does not fit the dtype, which is otherwise an error. */
    public LoadOptions saturate() {
        flags |= LT_LOAD_SATURATE;
        return this;
    }

    /** Gives copy-on-write views of the file in place of copies, wherever that can be done. */
    public LoadOptions map() {
        flags |= LT_LOAD_MAP;
        return this;
    }

    /** With {@link #map}, locks the views' pages in memory. */
    public LoadOptions pin() {
        flags |= LT_LOAD_PIN;
        return this;
    }

    long write(Frame frame) {
        return frame.struct(Struct.LOAD_OPTS).set("device", device.word()).set("stream", stream)
                .set("flags", flags).set("dtype", DType.code(dtype)).address();
    }
}
