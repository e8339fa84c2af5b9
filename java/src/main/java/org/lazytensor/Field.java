// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Constants.*;

import java.io.IOException;
import java.util.List;
import java.util.Objects;

/**
 * One named part of each sample of a {@link Dataset}; see {@code lt_dataset_new(3)}.
 *
 * <p>Its shards are joined along their first dimension, which counts its rows. A sample is one row,
 * a window of rows, or the rows between two offsets. Each setter returns this field.
 */
public final class Field {
    /** What a batch can have beside a field's values; see {@code lt_batch_extra(3)}. */
    public enum Extra {
        /** I64: 0 at the start of each document and of each sample. */
        POSITIONS,
        /** I64: the values, but -100 at those starts and for padding. */
        LABELS,
        /** I64: 1, but 0 for padding. */
        MASK,
        /** I32: 0, and where each document of the batch ends. */
        CU_SEQLENS;

        long flag() {
            return 1L << ordinal();
        }
    }

    final String name;
    private final List<Tensor> shards;
    private List<Tensor> offsets;
    private DType dtype;
    private Number pad;
    private Number scale;
    private Number shift;
    private Number endToken;
    private long window;
    private long stride;
    private long maxLength;
    private long padMultiple;
    private long rowOffset;
    private long flags;
    private long extras;

    private Field(String name, List<Tensor> shards) {
        this.name = Objects.requireNonNull(name);
        this.shards = List.copyOf(shards);
    }

    /** Makes a field of the only tensor in each file that a path, URL or shell pattern matches. */
    public static Field of(String name, String pattern) throws IOException {
        return of(name, pattern, null);
    }

    /** Makes a field of the tensor or column called {@code member} in each of those files. */
    public static Field of(String name, String pattern, String member) throws IOException {
        return of(name, TensorFile.shards(List.of(pattern), member, new OpenOptions()));
    }

    /** Makes a field of one tensor, lazy or resident. It can be closed once the dataset is made. */
    public static Field of(String name, Tensor tensor) {
        return of(name, List.of(tensor));
    }

    /** Makes a field of these shards. */
    public static Field of(String name, List<Tensor> shards) {
        return new Field(name, shards);
    }

    /** Casts the values to this dtype. */
    public Field dtype(DType dtype) {
        this.dtype = dtype;
        return this;
    }

    /** Gives {@code x * scale + shift} in place of each value. */
    public Field affine(double scale, double shift) {
        this.scale = scale;
        this.shift = shift;
        return this;
    }

    /** Makes each sample a window of so many rows, with none between two windows. */
    public Field window(long rows) {
        return window(rows, rows);
    }

    /** Makes each sample a window of so many rows, {@code stride} rows after the one before. */
    public Field window(long rows, long stride) {
        window = Frame.notNegative(rows, "the window");
        this.stride = Frame.notNegative(stride, "the stride");
        return this;
    }

    /** Starts every sample so many rows later, as targets do. */
    public Field rowOffset(long rows) {
        rowOffset = Frame.notNegative(rows, "rowOffset");
        return this;
    }

    /** Gives, for each shard, the row at which each document starts, and where the last ends. */
    public Field offsets(List<Tensor> offsets) {
        if (offsets.size() != shards.size()) {
            throw new IllegalArgumentException("field " + name + " has " + shards.size()
                    + " shards, and offsets for " + offsets.size());
        }
        this.offsets = List.copyOf(offsets);
        return this;
    }

    /** Names the token that ends each document, in place of offsets. */
    public Field endToken(long token) {
        endToken = token;
        return this;
    }

    /** Cuts longer samples short. */
    public Field maxLength(long rows) {
        maxLength = Frame.notNegative(rows, "maxLength");
        return this;
    }

    /** Pads with this integer, and not with 0. */
    public Field pad(long value) {
        pad = value;
        return this;
    }

    /** Pads with this real number, and not with 0. */
    public Field pad(double value) {
        pad = value;
        return this;
    }

    /** Rounds a batch's padded length up to a multiple of this. */
    public Field padMultiple(long rows) {
        padMultiple = Frame.notNegative(rows, "padMultiple");
        return this;
    }

    /** Asks for these in each batch. */
    public Field extras(Extra... wanted) {
        for (Extra extra : wanted) {
            extras |= extra.flag();
        }
        return this;
    }

    private Field flag(long flag) {
        flags |= flag;
        return this;
    }

    /** Puts padding before a sample's rows. */
    public Field padLeft() {
        return flag(LT_FIELD_PAD_LEFT);
    }

    /** Lays samples of varying length end to end, with no padding. */
    public Field packed() {
        return flag(LT_FIELD_PACKED);
    }

    /** Packs whole documents into each window, and pads it. */
    public Field whole() {
        return flag(LT_FIELD_WHOLE);
    }

    /** Starts all windows elsewhere in each epoch, by the seed. */
    public Field jitter() {
        return flag(LT_FIELD_JITTER);
    }

    /** Clamps a value that does not fit the dtype, which is otherwise an error. */
    public Field saturate() {
        return flag(LT_FIELD_SATURATE);
    }

    /** Says that its shards are meant to be cut or named unlike those of another field. */
    public Field unpaired() {
        return flag(LT_FIELD_UNPAIRED);
    }

    /** Says that the other fields' samples follow its files by number: part 2 before part 10. */
    public Field ordered() {
        return flag(LT_FIELD_ORDERED);
    }

    void write(Frame frame, Struct.Pointer field) {
        field.set("name", frame.text(name)).set("shards", frame.use(shards))
                .set("count", shards.size()).set("window", window).set("stride", stride)
                .set("offsets", offsets == null ? 0 : frame.use(offsets))
                .set("max_length", maxLength).set("pad_multiple", padMultiple).set("flags", flags)
                .set("dtype", DType.code(dtype)).set("extras", extras).set("row_offset", rowOffset);
        write(field, "pad", pad);
        write(field, "scale", scale);
        write(field, "shift", shift);
        write(field, "end_token", endToken);
    }

    private static void write(Struct.Pointer field, String member, Number number) {
        Struct.Pointer argument = Struct.ARG.at(field.addressOf(member));
        if (number instanceof Long integer) {
            argument.set("dtype", DType.code(DType.I64)).set("integer", integer);
        } else if (number instanceof Double real) {
            argument.set("dtype", DType.code(DType.F64)).set("real", Double.doubleToLongBits(real));
        }
    }
}
