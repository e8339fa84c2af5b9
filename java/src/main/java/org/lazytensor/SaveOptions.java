// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Constants.LT_SAVE_DEFLATE;
import static org.lazytensor.Constants.LT_SAVE_KEEP_CACHED;
import static org.lazytensor.Constants.LT_SAVE_NO_CHECKSUMS;
import static org.lazytensor.Constants.LT_SAVE_OVERWRITE;
import static org.lazytensor.Constants.LT_SAVE_SATURATE;

import java.util.LinkedHashMap;
import java.util.Map;

/** How tensors are saved; see {@code lt_file_save(3)}. Each method returns these options. */
public final class SaveOptions {
    private Map<String, String> metadata = Map.of();
    private DType dtype;
    private long shardBytes;
    private long snapshotBytes;
    private long stream;
    private long flags;

    /** Makes the defaults: one file, with checksums beside it. */
    public SaveOptions() {}

    /** Stores these pairs, which only safetensors can hold. */
    public SaveOptions metadata(Map<String, String> metadata) {
        this.metadata = new LinkedHashMap<>(metadata);
        return this;
    }

    /** Casts the tensors that are floats or are quantised. */
    public SaveOptions dtype(DType dtype) {
        this.dtype = dtype;
        return this;
    }

    /** Cuts a safetensors file into shards of at most this many bytes of tensors. */
    public SaveOptions shardBytes(long bytes) {
        shardBytes = Frame.notNegative(bytes, "shardBytes");
        return this;
    }

    /** Limits what a background save copies aside in order to return sooner; by default 1 GiB. */
    public SaveOptions snapshotBytes(long bytes) {
        snapshotBytes = Frame.notNegative(bytes, "snapshotBytes");
        return this;
    }

    /** Names the {@code CUstream} that GPU or pinned tensors were written on. */
    public SaveOptions stream(long stream) {
        this.stream = stream;
        return this;
    }

    /** Compresses the members of an npz. */
    public SaveOptions deflate() {
        flags |= LT_SAVE_DEFLATE;
        return this;
    }

    /** Writes no checksum file, and removes an old one. */
    public SaveOptions noChecksums() {
        flags |= LT_SAVE_NO_CHECKSUMS;
        return this;
    }

    /** Reads and writes through the page cache, and not around it. */
    public SaveOptions keepCached() {
        flags |= LT_SAVE_KEEP_CACHED;
        return this;
    }

    /** Clamps a value that does not fit the dtype, which is otherwise an error. */
    public SaveOptions saturate() {
        flags |= LT_SAVE_SATURATE;
        return this;
    }

    /** Replaces shards even if they are another model's. */
    public SaveOptions overwrite() {
        flags |= LT_SAVE_OVERWRITE;
        return this;
    }

    /** A save that is waited for has no use for a snapshot, and 0 would mean the default. */
    Struct.Pointer write(Frame frame, boolean background) {
        Struct.Pointer pairs = frame.array(Struct.PAIR, metadata.size());
        int count = 0;
        for (Map.Entry<String, String> entry : metadata.entrySet()) {
            Struct.Pointer pair = pairs.element(count++);
            frame.setText(pair, "key.data", "key.len", entry.getKey());
            frame.setText(pair, "value.data", "value.len", entry.getValue());
        }
        return frame.struct(Struct.SAVE_OPTS).set("stream", stream).set("flags", flags)
                .set("metadata", count == 0 ? 0 : pairs.address()).set("metadata_count", count)
                .set("shard_bytes", shardBytes)
                .set("snapshot_bytes", background ? snapshotBytes : 1)
                .set("dtype", DType.code(dtype));
    }
}
