// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.lazytensor.Call.*;
import static org.lazytensor.Constants.*;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/**
 * A tensor, which is lazy or resident for life.
 *
 * <p>A lazy tensor only describes data in a file, and need not be closed. {@link #map()} and {@link
 * #load()} give a resident one, whose memory is its {@link #segment()}, and is freed when it is
 * closed. Both kinds have {@linkplain Views views}, and can be loaded, copied to arrays and saved.
 */
@SuppressWarnings("restricted")
public final class Tensor extends Views implements AutoCloseable {
    /** Takes over a reference. */
    Tensor(long tensor, Footprint footprint) {
        super(new Handle("tensor", tensor, LT_TENSOR_UNREF, footprint));
    }

    /** Takes over a reference to a tensor that has memory of its own. */
    static Tensor allocated(long tensor) {
        return new Tensor(tensor, new Footprint(LT_TENSOR_NBYTES.call(tensor)));
    }

    static long allocate(Frame frame, Device device, DType dtype, long[] shape) {
        Footprint.collectIfGrown();
        Struct.Pointer opts = frame.struct(Struct.PLACE_OPTS).set("device", device.word());
        return LT_TENSOR_ALLOC.call(frame.out, frame.layout(dtype, shape), opts.address(),
                frame.error);
    }

    /** Allocates a tensor with unspecified contents, for a GPU's default stream. */
    public static Tensor allocate(Device device, DType dtype, long... shape) throws IOException {
        try (Frame frame = new Frame()) {
            frame.check(allocate(frame, device, dtype, shape));
            return allocated(frame.result());
        }
    }

    /**
     * Views memory that something else has allocated, such as JCuda, as a writable tensor. Nothing
     * can check the address: the memory must outlive the tensor, its views, loads and saves.
     */
    public static Tensor wrapUnchecked(long address, long byteSize, Device device, DType dtype,
            long... shape) {
        try (Frame frame = new Frame()) {
            long opts = frame.struct(Struct.WRAP_OPTS).set("device", device.word()).address();
            frame.checkArguments(LT_TENSOR_WRAP.call(frame.out, address,
                    Frame.notNegative(byteSize, "byteSize"), frame.layout(dtype, shape), opts,
                    frame.error));
            return new Tensor(frame.result(), null);
        }
    }

    /** Copies a segment, on the heap or not, to a new tensor on the CPU that has as many bytes. */
    public static Tensor copyOf(MemorySegment source, DType dtype, long... shape) {
        return Copies.copyOf(source, dtype, shape);
    }

    private static Tensor of(MemorySegment values, int length, DType dtype, long[] shape) {
        return copyOf(values, dtype, shape.length == 0 ? new long[] {length} : shape);
    }

    /** Copies an array to a new F32 tensor on the CPU. With no shape, it is a vector. */
    public static Tensor of(float[] values, long... shape) {
        return of(MemorySegment.ofArray(values), values.length, DType.F32, shape);
    }

    /** Copies an array to a new F64 tensor on the CPU. With no shape, it is a vector. */
    public static Tensor of(double[] values, long... shape) {
        return of(MemorySegment.ofArray(values), values.length, DType.F64, shape);
    }

    /** Copies an array to a new I8 tensor on the CPU. With no shape, it is a vector. */
    public static Tensor of(byte[] values, long... shape) {
        return of(MemorySegment.ofArray(values), values.length, DType.I8, shape);
    }

    /** Copies an array to a new I16 tensor on the CPU. With no shape, it is a vector. */
    public static Tensor of(short[] values, long... shape) {
        return of(MemorySegment.ofArray(values), values.length, DType.I16, shape);
    }

    /** Copies an array to a new I32 tensor on the CPU. With no shape, it is a vector. */
    public static Tensor of(int[] values, long... shape) {
        return of(MemorySegment.ofArray(values), values.length, DType.I32, shape);
    }

    /** Copies an array to a new I64 tensor on the CPU. With no shape, it is a vector. */
    public static Tensor of(long[] values, long... shape) {
        return of(MemorySegment.ofArray(values), values.length, DType.I64, shape);
    }

    /** Returns its name in its file, which is empty if it is from none. */
    public String name() {
        try (Frame frame = new Frame()) {
            return LT_TENSOR_NAME.text(frame, frame.use(handle), 0);
        }
    }

    /** Returns the type of its elements. */
    public DType dtype() {
        return DType.of(handle.get(LT_TENSOR_DTYPE));
    }

    /** Returns the size of each dimension, outermost first. */
    public long[] shape() {
        return dimensions(LT_TENSOR_SHAPE);
    }

    /** Returns the stride of each dimension, in elements. */
    public long[] strides() {
        return dimensions(LT_TENSOR_STRIDES);
    }

    private long[] dimensions(Call getter) {
        long tensor = handle.acquire();
        try {
            return Memory.longs(getter.call(tensor), (int) LT_TENSOR_RANK.call(tensor));
        } finally {
            handle.release();
        }
    }

    /** Returns the product of its shape. */
    public long elementCount() {
        return handle.get(LT_TENSOR_NUMEL);
    }

    /** Returns the size of a contiguous copy. */
    public long byteSize() {
        return handle.get(LT_TENSOR_NBYTES);
    }

    /** Returns where its memory is; the CPU if it is lazy. */
    public Device device() {
        return Device.of(handle.get(LT_TENSOR_DEVICE));
    }

    private boolean has(long flag) {
        return (handle.get(LT_TENSOR_FLAGS) & flag) != 0;
    }

    /** Tells whether it is only a description of data in a file. */
    public boolean isLazy() {
        return has(LT_TENSOR_LAZY);
    }

    /** Tells whether its memory is a mapping of a file. */
    public boolean isMapped() {
        return has(LT_TENSOR_MAPPED);
    }

    /** Tells whether its memory can be written. */
    public boolean isWritable() {
        return has(LT_TENSOR_WRITABLE);
    }

    /** Tells whether its elements are in C order, with no gaps. */
    public boolean isContiguous() {
        return has(LT_TENSOR_CONTIGUOUS);
    }

    /**
     * Views a lazy tensor's bytes in place, read-only. All such views of a file share one mapping.
     * No checksum is checked, and the data is only as aligned as the file has it, so read it with
     * layouts such as {@code JAVA_FLOAT_UNALIGNED}.
     *
     * @throws IOException if the data is compressed or remote, or the file has changed
     */
    public Tensor map() throws IOException {
        return map(new MapOption[0]);
    }

    /** Maps as {@link #map()} does, but writable, prefetched or pinned. */
    public Tensor map(MapOption... options) throws IOException {
        try (Frame frame = new Frame()) {
            frame.check(LT_TENSOR_MAP.call(frame.out, frame.use(handle), MapOption.flags(options),
                    frame.error));
            return new Tensor(frame.result(), null);
        }
    }

    /**
     * Returns the range of a mapped tensor, from its first byte to its last, to prefetch, pin,
     * evict or sync. It is closed separately.
     */
    public Mapping mapping() {
        return Mapping.of(view());
    }

    /** Copies it to new, contiguous memory on the CPU. An interrupt cancels that. */
    public Tensor load() throws IOException {
        return load(new LoadOptions());
    }

    /** Loads it to the CPU as this dtype. */
    public Tensor load(DType dtype) throws IOException {
        return load(new LoadOptions().dtype(dtype));
    }

    /** Loads it as the options say. The result is complete, and any stream can use it. */
    public Tensor load(LoadOptions options) throws IOException {
        return new Load(List.of(this), null, options.dtype, options).finish().getFirst();
    }

    /** Starts a load to the CPU, and returns at once. Cancelling the future cancels the load. */
    public CompletableFuture<Tensor> loadAsync() {
        return loadAsync(new LoadOptions());
    }

    /** Starts a load as the options say, and returns at once. */
    public CompletableFuture<Tensor> loadAsync(LoadOptions options) {
        return Load.async(() -> new Load(List.of(this), null, options.dtype, options),
                List::getFirst);
    }

    /**
     * Loads it into a writable tensor or view of the same shape, on any device. A float or
     * quantised tensor is cast to a float destination's dtype. Any other cast needs a dtype in the
     * options.
     */
    public void loadInto(Tensor destination, LoadOptions options) throws IOException {
        new Load(List.of(this), List.of(destination), options.dtype, options).finish();
    }

    /** Loads it into a destination, with the default options. */
    public void loadInto(Tensor destination) throws IOException {
        loadInto(destination, new LoadOptions());
    }

    /**
     * Returns the address of the first element, which on a GPU is a {@code CUdeviceptr}. Keep the
     * tensor open and reachable for as long as the address is used.
     *
     * @throws IllegalArgumentException if it is lazy
     */
    public long address() {
        try (Frame frame = new Frame()) {
            frame.checkArguments(LT_TENSOR_DATA.call(frame.out, frame.use(handle), frame.error));
            return frame.result();
        }
    }

    /**
     * Keeps a GPU or pinned tensor's memory, even if it is closed, until the work that is now on
     * this {@code CUstream} has finished.
     */
    public void fence(long stream) throws IOException {
        try (Frame frame = new Frame()) {
            frame.check(LT_TENSOR_FENCE.call(frame.use(handle), stream, frame.error));
        }
    }

    private MemorySegment memory() {
        long address = address();
        if (device().type() == Device.Type.CUDA) {
            throw new IllegalArgumentException(
                    this + " has no segment; use its address, or load it");
        }
        if (!isContiguous()) {
            throw new IllegalArgumentException(
                    this + " is not contiguous; load it for a copy that is");
        }
        return Memory.at(address, byteSize());
    }

    /**
     * Returns its memory, which any thread can use until the tensor is closed. The segment is
     * read-only unless the tensor is writable, and keeps the tensor from being collected.
     *
     * @throws IllegalArgumentException if it is lazy, on a GPU, or not contiguous
     */
    public MemorySegment segment() {
        MemorySegment segment = handle.segment();
        if (segment == null) {
            segment = handle.segment(memory());
        }
        return isWritable() ? segment : segment.asReadOnly();
    }

    /**
     * Returns its memory as a segment of this arena, which keeps the memory until it is closed,
     * whether or not the tensor is. Closing a tensor that has given a {@link #segment()} briefly
     * stops every thread, and closing a confined arena does not, which counts in a loop over
     * batches.
     */
    public MemorySegment segment(Arena arena) {
        Objects.requireNonNull(arena);
        MemorySegment memory = memory();
        boolean writable = isWritable();
        // An automatic arena's scope has been collected by the time that it gives the memory up.
        var scope = new WeakReference<>(arena.scope());
        Handle.Drop drop = handle.share(LT_TENSOR_REF);
        try {
            MemorySegment segment = memory.reinterpret(arena, _ -> drop.run(scope.refersTo(null)));
            return writable ? segment : segment.asReadOnly();
        } catch (RuntimeException e) {
            drop.run(false);
            throw e;
        }
    }

    /**
     * Copies its elements, in C order and cast to {@code dtype}, to a segment of just their size.
     * {@link MemorySegment#ofArray} makes a segment of an array. The tensor may be lazy, strided or
     * on a GPU, and no copy of the whole is made on the way.
     */
    public void copyTo(MemorySegment destination, DType dtype) throws IOException {
        Copies.read(this, Objects.requireNonNull(dtype), destination);
    }

    /** Sets its elements, on any device, from a segment that has them as {@code dtype}. */
    public void copyFrom(MemorySegment source, DType dtype) throws IOException {
        Copies.write(source, Objects.requireNonNull(dtype), this);
    }

    private int length() {
        return Copies.arrayLength(this, elementCount());
    }

    /** Returns its elements in C order, cast to F32, as {@link #copyTo} gives them. */
    public float[] toFloatArray() throws IOException {
        float[] values = new float[length()];
        copyTo(MemorySegment.ofArray(values), DType.F32);
        return values;
    }

    /** Returns its elements in C order, cast to F64. */
    public double[] toDoubleArray() throws IOException {
        double[] values = new double[length()];
        copyTo(MemorySegment.ofArray(values), DType.F64);
        return values;
    }

    /** Returns its elements in C order, cast to I16. A value that does not fit is an error. */
    public short[] toShortArray() throws IOException {
        short[] values = new short[length()];
        copyTo(MemorySegment.ofArray(values), DType.I16);
        return values;
    }

    /** Returns its elements in C order, cast to I32. A value that does not fit is an error. */
    public int[] toIntArray() throws IOException {
        int[] values = new int[length()];
        copyTo(MemorySegment.ofArray(values), DType.I32);
        return values;
    }

    /** Returns its elements in C order, cast to I64. A value that does not fit is an error. */
    public long[] toLongArray() throws IOException {
        long[] values = new long[length()];
        copyTo(MemorySegment.ofArray(values), DType.I64);
        return values;
    }

    /** Returns the bytes of its elements in C order, with no cast. */
    public byte[] toByteArray() throws IOException {
        byte[] bytes = new byte[Copies.arrayLength(this, byteSize())];
        copyTo(MemorySegment.ofArray(bytes), dtype());
        return bytes;
    }

    /**
     * Closes the tensor and its segment. Closing it again does nothing.
     *
     * @throws IllegalStateException if a channel or a native call is using the segment, in which
     *     case the tensor stays open
     */
    @Override
    public void close() {
        handle.close();
    }

    /** Returns its name, dtype, shape and place. */
    @Override
    public String toString() {
        try {
            String place = isLazy() ? "lazy" : isMapped() ? "mapped" : device().toString();
            return (name() + " " + dtype() + Arrays.toString(shape()) + " (" + place + ")").strip();
        } catch (IllegalStateException e) {
            return "a closed tensor";
        }
    }
}
