// SPDX-License-Identifier: MIT
package org.lazytensor;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * Loads and saves of many tensors by name. One load of many is much faster than many loads of one.
 *
 * <p>A future completes on a virtual thread. Cancelling it cancels the work, as does a timeout from
 * {@link CompletableFuture#orTimeout}. Arguments that are refused are thrown at once.
 */
public final class Tensors {
    private Tensors() {}

    /** Loads the tensors, and returns the results in the same order, for the caller to close. */
    public static Map<String, Tensor> load(Map<String, Tensor> tensors, LoadOptions options)
            throws IOException {
        Map<String, Tensor> sources = new LinkedHashMap<>(tensors);
        return named(sources,
                new Load(List.copyOf(sources.values()), null, null, options).finish());
    }

    /** Starts a {@link #load}, and returns at once. */
    public static CompletableFuture<Map<String, Tensor>> loadAsync(Map<String, Tensor> tensors,
            LoadOptions options) {
        Map<String, Tensor> sources = new LinkedHashMap<>(tensors);
        return Load.async(() -> new Load(List.copyOf(sources.values()), null, null, options),
                results -> named(sources, results));
    }

    private static Map<String, Tensor> named(Map<String, Tensor> sources, List<Tensor> results) {
        Map<String, Tensor> named = LinkedHashMap.newLinkedHashMap(results.size());
        int index = 0;
        for (String name : sources.keySet()) {
            named.put(name, results.get(index++));
        }
        return named;
    }

    /**
     * Fills each destination from the source that has its name, as {@link Tensor#loadInto} does.
     * Nothing is written unless every destination has a source of its shape.
     */
    public static void loadInto(Map<String, Tensor> sources, Map<String, Tensor> destinations,
            LoadOptions options) throws IOException {
        startInto(sources, destinations, options).finish();
    }

    /**
     * Starts a {@link #loadInto}, and returns at once. If the future fails or is cancelled, the
     * destinations' contents are unspecified, and reads that are under way may yet change them.
     */
    public static CompletableFuture<Void> loadIntoAsync(Map<String, Tensor> sources,
            Map<String, Tensor> destinations, LoadOptions options) {
        return Load.async(() -> startInto(sources, destinations, options), _ -> null);
    }

    private static Load startInto(Map<String, Tensor> sources, Map<String, Tensor> destinations,
            LoadOptions options) throws IOException {
        List<Tensor> from = new ArrayList<>();
        List<Tensor> to = new ArrayList<>();
        for (Map.Entry<String, Tensor> entry : destinations.entrySet()) {
            Tensor source = sources.get(entry.getKey());
            if (source == null) {
                throw new IllegalArgumentException("no source is named " + entry.getKey());
            }
            from.add(source);
            to.add(entry.getValue());
        }
        return new Load(from, to, null, options);
    }

    /** Saves with the default options; see {@link #save(String, Map, SaveOptions)}. */
    public static void save(String path, Map<String, Tensor> tensors) throws IOException {
        save(path, tensors, new SaveOptions());
    }

    /**
     * Saves tensors, lazy or resident and on any device, and returns once that is durable. Whatever
     * happens, the path holds all of its old content or all of the new. An interrupt that comes too
     * late to keep the old content throws nothing.
     *
     * @param path a file that ends in .safetensors, .npz or .npy, with .ltz after that to pack it;
     *     a folder; or such a name in S3
     */
    public static void save(String path, Map<String, Tensor> tensors, SaveOptions options)
            throws IOException {
        new Save(path, tensors, options, false).finish();
    }

    /**
     * Saves in the background. This returns as soon as the tensors may be changed, and the future
     * completes when the file is durable. The JVM's exit waits for that.
     */
    public static CompletableFuture<Void> saveAsync(String path, Map<String, Tensor> tensors,
            SaveOptions options) {
        try {
            Save save = new Save(path, tensors, options, true);
            save.capture();
            return Waits.async(save::finish);
        } catch (IOException e) {
            return CompletableFuture.failedFuture(e);
        }
    }
}
