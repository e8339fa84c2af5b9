// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Call.*;

import java.util.ArrayList;
import java.util.List;

/**
 * The methods of a {@link Tensor} that make views: other layouts over the same storage, lazy or
 * resident. Nothing is read or copied, and loading a lazy view reads only what it covers.
 *
 * <p>A negative dimension or index counts from the end. A view outlives its tensor, and keeps the
 * memory until it is closed too. A view that cannot be made is an IllegalArgumentException.
 */
public abstract sealed class Views permits Tensor {
    final Handle handle;

    Views(Handle handle) {
        this.handle = handle;
    }

    private Tensor view(Call call, long... arguments) {
        try (Frame frame = new Frame()) {
            return view(frame, call, arguments);
        }
    }

    /** Each function takes the result, the tensor, its own arguments and the error. */
    private Tensor view(Frame frame, Call call, long... arguments) {
        long[] words = new long[arguments.length + 3];
        words[0] = frame.out;
        words[1] = frame.use(handle);
        System.arraycopy(arguments, 0, words, 2, arguments.length);
        words[words.length - 1] = frame.error;
        frame.checkArguments(call.call(words));
        return new Tensor(frame.result(), handle.footprint());
    }

    /** Returns a view of all of it, which is closed separately. */
    public Tensor view() {
        try (Frame frame = new Frame()) {
            return new Tensor(LT_TENSOR_REF.call(frame.use(handle)), handle.footprint());
        }
    }

    /** Indexes as numpy's basic indexing does, with text such as "[0, 2:10:2, ..., None]". */
    public Tensor index(String text) {
        try (Frame frame = new Frame()) {
            return view(frame, LT_TENSOR_INDEX, frame.text(text));
        }
    }

    /** Slices as Python's {@code start:stop} does, with bounds that are cut to fit. */
    public Tensor slice(int dim, long start, long stop) {
        return slice(dim, start, stop, 1);
    }

    /** Slices as Python's {@code start:stop:step} does. The step is positive. */
    public Tensor slice(int dim, long start, long stop, long step) {
        return view(LT_TENSOR_SLICE, dim, start, stop, step);
    }

    /** Takes {@code length} elements from {@code start}, all of which must exist. */
    public Tensor narrow(int dim, long start, long length) {
        return view(LT_TENSOR_NARROW, dim, start, length);
    }

    /** Takes one index of a dimension, which the view then lacks. */
    public Tensor select(int dim, long index) {
        return view(LT_TENSOR_SELECT, dim, index);
    }

    /**
     * Takes part {@code rank} of {@code world} even parts, of which the first may be one longer.
     */
    public Tensor share(int dim, int rank, int world) {
        return view(LT_TENSOR_SHARE, dim, Frame.notNegative(rank, "rank"),
                Frame.notNegative(world, "world"));
    }

    /** Cuts a dimension into parts whose sizes add up to it. */
    public List<Tensor> split(int dim, long... sizes) {
        try (Frame frame = new Frame()) {
            long parts = frame.allocate((long) sizes.length * Long.BYTES);
            frame.checkArguments(LT_TENSOR_SPLIT.call(parts, frame.use(handle), dim,
                    frame.longs(sizes), sizes.length, frame.error));
            List<Tensor> views = new ArrayList<>();
            for (long part : Memory.longs(parts, sizes.length)) {
                views.add(new Tensor(part, handle.footprint()));
            }
            return views;
        }
    }

    /** Reorders the dimensions: dimension i of the view is {@code dims[i]} of the tensor. */
    public Tensor permute(int... dims) {
        try (Frame frame = new Frame()) {
            return view(frame, LT_TENSOR_PERMUTE, frame.ints(dims), dims.length);
        }
    }

    /** Swaps two dimensions. */
    public Tensor transpose(int dim1, int dim2) {
        return view(LT_TENSOR_TRANSPOSE, dim1, dim2);
    }

    /** Gives it another shape, in which one size may be -1. That must not need a copy. */
    public Tensor reshape(long... shape) {
        try (Frame frame = new Frame()) {
            return view(frame, LT_TENSOR_RESHAPE, frame.longs(shape), shape.length);
        }
    }

    /** Drops these dimensions, which must have size 1; or with none, all that have. */
    public Tensor squeeze(int... dims) {
        try (Frame frame = new Frame()) {
            return view(frame, LT_TENSOR_SQUEEZE, dims.length == 0 ? 0 : frame.ints(dims),
                    dims.length);
        }
    }

    /** Adds a dimension of size 1, which is {@code dim} of the view. */
    public Tensor unsqueeze(int dim) {
        return view(LT_TENSOR_UNSQUEEZE, dim);
    }

    /** Repeats dimensions of size 1, and adds leading ones, to make a shape. -1 keeps a size. */
    public Tensor expand(long... shape) {
        try (Frame frame = new Frame()) {
            return view(frame, LT_TENSOR_EXPAND, frame.longs(shape), shape.length);
        }
    }

    /** Replaces two dimensions with a last one along a diagonal, {@code offset} above the main. */
    public Tensor diagonal(long offset, int dim1, int dim2) {
        return view(LT_TENSOR_DIAGONAL, offset, dim1, dim2);
    }

    /**
     * Makes windows, {@code step} apart: {@code dim} counts them, and a new last runs along each.
     */
    public Tensor windows(int dim, long size, long step) {
        return view(LT_TENSOR_WINDOWS, dim, size, step);
    }

    /** Takes the same bytes as another dtype. If its size differs, so does the last dimension. */
    public Tensor reinterpret(DType dtype) {
        return view(LT_TENSOR_REINTERPRET, DType.code(dtype));
    }
}
