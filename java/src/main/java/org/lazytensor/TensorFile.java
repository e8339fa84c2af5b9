// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Call.*;
import static org.lazytensor.Constants.*;

import java.io.IOException;
import java.math.BigInteger;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * An open tensor file, shard index or model folder. Opening reads only the headers.
 *
 * {@snippet :
 * try (TensorFile file = TensorFile.open("model/"); Tensor weight = file.tensor("weight").load()) {
 *     float first = weight.segment().get(ValueLayout.JAVA_FLOAT, 0);
 * }
 * }
 */
public final class TensorFile implements AutoCloseable {
    private final Handle handle;

    private TensorFile(long file) {
        handle = new Handle("file", file, LT_FILE_UNREF, null);
    }

    /** Returns the version of the native library, such as "0.1.0". */
    public static String libraryVersion() {
        return Memory.text(LT_VERSION.call());
    }

    /**
     * Opens a path, or an {@code http://}, {@code https://}, {@code s3://} or {@code hf://} URL.
     */
    public static TensorFile open(String path) throws IOException {
        return open(path, new OpenOptions());
    }

    /** Opens a path of the default file system. */
    public static TensorFile open(Path path) throws IOException {
        return open(path.toFile().getPath());
    }

    /** Opens a path or a URL, with options. An interrupt ends the wait for a server. */
    public static TensorFile open(String path, OpenOptions options) throws IOException {
        try (Frame frame = new Frame()) {
            // Linking the callback takes far longer than most local opens do.
            long opts = options.write(frame, path.contains("://"));
            frame.check(LT_FILE_OPEN.call(frame.out, frame.text(path), opts, frame.error));
            return new TensorFile(frame.result());
        }
    }

    /**
     * Returns a lazy tensor from each of many files, as the shards of a {@link Field}.
     *
     * @param paths paths, URLs or shell patterns, in which {@code **} is any folders; part 2 comes
     *     before part 10
     * @param name the tensor's name, or null for each file's only tensor
     */
    public static List<Tensor> shards(List<String> paths, String name, OpenOptions options)
            throws IOException {
        try (Frame frame = new Frame()) {
            long[] texts = paths.stream().mapToLong(frame::text).toArray();
            long count = frame.allocate(Long.BYTES);
            frame.check(LT_TENSORS_OPEN.call(frame.out, count, frame.longs(texts), texts.length,
                    frame.textOrNull(name), options.write(frame, true), frame.error));
            return take(frame.result(), Memory.getLong(count));
        }
    }

    /** Takes over an array for lt_tensors_free(). */
    private static List<Tensor> take(long array, long count) {
        List<Tensor> tensors = new ArrayList<>();
        for (long tensor : Memory.longs(array, count)) {
            tensors.add(new Tensor(tensor, null));
        }
        LT_TENSORS_FREE.call(array, 0);
        return tensors;
    }

    /** Returns the format, such as "safetensors", "gguf", "npz" or "torch". */
    public String format() {
        try (Frame frame = new Frame()) {
            return Memory.text(LT_FILE_FORMAT.call(frame.use(handle)));
        }
    }

    /** Returns the names of the members, unreadable ones included, in stored order. */
    public List<String> names() {
        try (Frame frame = new Frame()) {
            long file = frame.use(handle);
            String[] names = new String[Math.toIntExact(LT_FILE_COUNT.call(file))];
            for (int i = 0; i < names.length; i++) {
                names[i] = LT_FILE_NAME.text(frame, file, i);
            }
            return List.of(names);
        }
    }

    /**
     * Returns a lazy tensor, without touching its data. It outlives this file.
     *
     * @throws IllegalArgumentException if no member has this name
     * @throws IOException if the member is of a kind that cannot be read
     */
    public Tensor tensor(String name) throws IOException {
        try (Frame frame = new Frame()) {
            long file = frame.use(handle);
            long result = name.indexOf('\0') < 0
                    ? LT_FILE_TENSOR.call(frame.out, file, frame.text(name), frame.error)
                    : findWithNul(frame, file, name);
            frame.checkLookup(result);
            return new Tensor(frame.result(), null);
        }
    }

    private static long findWithNul(Frame frame, long file, String name) {
        Struct.Pointer text = frame.struct(Struct.STR);
        frame.setText(text, "data", "len", name);
        int result = (int) LT_FILE_FIND.call(frame.out, file, text.get("data"), text.get("len"),
                frame.error);
        return result < 0 ? result
                : LT_FILE_TENSOR_AT.call(frame.out, file, frame.result(), frame.error);
    }

    /** Returns every tensor, lazy, by name and in stored order, which is the best for a load. */
    public Map<String, Tensor> tensors() throws IOException {
        return handle.get(LT_FILE_COUNT) == 0 ? new LinkedHashMap<>() : tensors("*");
    }

    /**
     * Returns the tensors whose names match a shell pattern, as {@link #tensors()} does.
     *
     * @throws IllegalArgumentException if none does
     */
    public Map<String, Tensor> tensors(String pattern) throws IOException {
        try (Frame frame = new Frame()) {
            long count = frame.allocate(Long.BYTES);
            frame.checkLookup(LT_FILE_GLOB.call(frame.out, count, frame.use(handle),
                    frame.text(pattern), frame.error));
            Map<String, Tensor> tensors = new LinkedHashMap<>();
            for (Tensor tensor : take(frame.result(), Memory.getLong(count))) {
                tensors.put(tensor.name(), tensor);
            }
            return tensors;
        }
    }

    /** Loads every tensor to the CPU. The caller closes the results. */
    public Map<String, Tensor> load() throws IOException {
        return load(new LoadOptions());
    }

    /** Loads every tensor, as {@link Tensors#load} does. */
    public Map<String, Tensor> load(LoadOptions options) throws IOException {
        Map<String, Tensor> lazy = tensors();
        try {
            return Tensors.load(lazy, options);
        } finally {
            lazy.values().forEach(Tensor::close);
        }
    }

    /**
     * Returns the metadata, in stored order. A value is null, a Boolean, a Long, a BigInteger if it
     * is too large for that, a Double, a String, or a List of those.
     */
    public Map<String, Object> metadata() {
        try (Frame frame = new Frame()) {
            long file = frame.use(handle);
            Struct.Pointer key = frame.struct(Struct.STR);
            Struct.Pointer value = frame.struct(Struct.META);
            Map<String, Object> pairs = new LinkedHashMap<>();
            long index = 0;
            while (LT_FILE_METADATA.holds(file, index++, key.address(), value.address())) {
                pairs.put(key.text("data", "len"), valueOf(frame, value));
            }
            return Collections.unmodifiableMap(pairs);
        }
    }

    /** Returns one value of the {@link #metadata()}, or null if there is none with this key. */
    public Object metadata(String key) {
        try (Frame frame = new Frame()) {
            Struct.Pointer value = frame.struct(Struct.META);
            int result = (int) LT_FILE_METADATA_FIND.call(value.address(), frame.use(handle),
                    frame.text(key), frame.error);
            return result < 0 ? null : valueOf(frame, value);
        }
    }

    private static Object valueOf(Frame frame, Struct.Pointer value) {
        return switch ((int) value.get("type")) {
            case LT_META_NULL -> null;
            case LT_META_BOOL -> value.get("integer") != 0;
            case LT_META_INTEGER -> {
                long integer = value.get("integer");
                boolean huge = integer < 0 && value.get("dtype") == DType.code(DType.U64);
                yield huge ? new BigInteger(Long.toUnsignedString(integer)) : (Object) integer;
            }
            case LT_META_REAL -> Double.longBitsToDouble(value.get("real"));
            case LT_META_TEXT -> value.text("text.data", "text.len");
            case LT_META_ARRAY -> {
                List<Object> items = new ArrayList<>();
                Struct.Pointer item = frame.struct(Struct.META);
                while (LT_META_ITEM.holds(value.address(), items.size(), item.address())) {
                    items.add(valueOf(frame, item));
                }
                yield Collections.unmodifiableList(items);
            }
            default -> throw new AssertionError("metadata of type " + value.get("type"));
        };
    }

    /** Closes the file. Its tensors stay valid. */
    @Override
    public void close() {
        handle.close();
    }
}
