// SPDX-License-Identifier: MIT
package org.lazytensor;

import java.util.Locale;
import java.util.Objects;

/**
 * Where a tensor's bytes live.
 *
 * @param type the kind of memory
 * @param index the number of the GPU, or 0 for the CPU
 */
public record Device(Type type, int index) {
    /** A kind of memory. */
    public enum Type {
        /** Ordinary host memory. */
        CPU,
        /** A GPU's memory. */
        CUDA,
        /** Host memory that is registered with CUDA, which GPUs copy from directly. */
        PINNED
    }

    /** Ordinary host memory. */
    public static final Device CPU = new Device(Type.CPU, 0);
    /** Pinned host memory, by way of the first GPU. */
    public static final Device PINNED = new Device(Type.PINNED, 0);

    /** Names a device, without touching the driver. */
    public Device {
        Objects.requireNonNull(type);
        Frame.notNegative(index, "the device's index");
    }

    /** Returns the GPU with this number. */
    public static Device cuda(int index) {
        return new Device(Type.CUDA, index);
    }

    /** Reads "cpu", "cuda", "cuda:N", "pinned" or "pinned:N". */
    public static Device parse(String text) {
        try (Frame frame = new Frame()) {
            frame.checkArguments(
                    Call.LT_DEVICE_PARSE.call(frame.out, frame.text(text), frame.error));
            return of(frame.result());
        }
    }

    /** Returns how many GPUs there are, which is 0 if there is no driver. */
    public static int gpuCount() {
        return Math.max(0, (int) Call.LT_DEVICE_COUNT.call(0));
    }

    /** From a struct lt_device, as a little-endian word. */
    static Device of(long word) {
        return new Device(Type.values()[(int) word], (int) (word >> 32));
    }

    long word() {
        return (long) index << 32 | type.ordinal();
    }

    /** Returns the text that {@link #parse} reads. */
    @Override
    public String toString() {
        return type.name().toLowerCase(Locale.ROOT) + (type == Type.CPU ? "" : ":" + index);
    }
}
