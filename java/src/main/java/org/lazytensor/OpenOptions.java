// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Constants.LT_FILE_CONFIG;
import static org.lazytensor.Constants.LT_FILE_DECODE;
import static org.lazytensor.Constants.LT_FILE_LIST_TIES;
import static org.lazytensor.Constants.LT_FILE_NO_VERIFY;

import java.time.Duration;
import java.util.Objects;

/** How a file is opened; see {@code lt_file_open(3)}. Each method returns these options. */
public final class OpenOptions {
    private long flags;
    private long timeoutMs;
    private String stripPrefix;
    private DType rawDtype;
    private long[] rawShape;
    private long rawOffset;

    /** Makes the defaults. */
    public OpenOptions() {}

    /** Lists each weight that is stored as codes and scales as one tensor of its real values. */
    public OpenOptions decode() {
        flags |= LT_FILE_DECODE;
        return this;
    }

    /** Adds the values of the model's config.json to its metadata, as "config.KEY". */
    public OpenOptions config() {
        flags |= LT_FILE_CONFIG;
        return this;
    }

    /** Also lists the names that a saved state ties to stored tensors. */
    public OpenOptions listTies() {
        flags |= LT_FILE_LIST_TIES;
        return this;
    }

    /** Ignores checksum files. */
    public OpenOptions noVerify() {
        flags |= LT_FILE_NO_VERIFY;
        return this;
    }

    /** Takes this text off the names that start with it. */
    public OpenOptions stripPrefix(String prefix) {
        stripPrefix = prefix;
        return this;
    }

    /** Fails the open if it takes longer than this. */
    public OpenOptions timeout(Duration timeout) {
        timeoutMs = Math.max(1, timeout.toMillis());
        return this;
    }

    /**
     * Reads a file that has no header as one tensor, "data", which starts at byte {@code offset}. A
     * first size of -1 takes every row.
     */
    public OpenOptions raw(long offset, DType dtype, long... shape) {
        rawOffset = Frame.notNegative(offset, "the offset");
        rawDtype = Objects.requireNonNull(dtype);
        rawShape = shape.clone();
        return this;
    }

    long write(Frame frame, boolean interruptible) {
        return frame.struct(Struct.FILE_OPTS).set("flags", flags).set("timeout_ms", timeoutMs)
                .set("strip_prefix", frame.textOrNull(stripPrefix))
                .set("raw", rawDtype == null ? 0 : frame.layout(rawDtype, rawShape))
                .set("raw_offset", rawOffset)
                .set("progress", interruptible ? Waits.Progress.STOP_IF_INTERRUPTED : 0).address();
    }
}
