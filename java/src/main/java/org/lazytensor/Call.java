// SPDX-License-Identifier: MIT
package org.lazytensor;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SegmentAllocator;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.Locale;

/**
 * The C functions that the binding calls, each with the number of 64-bit words in its arguments.
 *
 * <p>Linking a method handle takes milliseconds for each signature. But these functions take only
 * integers, pointers and small structs of those, which x86-64 and AArch64 pass in whole words, and
 * a function ignores words past its own. So one handle serves for all. LayoutTest checks each.
 */
@SuppressWarnings("restricted")
enum Call {
    LT_VERSION(0), LT_MEMORY_LIMIT(0), LT_DEVICE_PARSE(3), LT_DEVICE_COUNT(1),

    LT_FILE_OPEN(4), LT_FILE_UNREF(1), LT_FILE_FORMAT(1), LT_FILE_COUNT(1), LT_FILE_NAME(2),
    LT_FILE_FIND(5), LT_FILE_TENSOR(4), LT_FILE_TENSOR_AT(4), LT_FILE_GLOB(5), LT_FILE_METADATA(4),
    LT_FILE_METADATA_FIND(4), LT_META_ITEM(3), LT_TENSORS_OPEN(7), LT_TENSORS_FREE(2),

    LT_TENSOR_ALLOC(4), LT_TENSOR_WRAP(6), LT_TENSOR_REF(1), LT_TENSOR_UNREF(1), LT_TENSOR_NAME(1),
    LT_TENSOR_DTYPE(1), LT_TENSOR_RANK(1), LT_TENSOR_SHAPE(1), LT_TENSOR_STRIDES(1),
    LT_TENSOR_NUMEL(1), LT_TENSOR_NBYTES(1), LT_TENSOR_DEVICE(1), LT_TENSOR_FLAGS(1),
    LT_TENSOR_DATA(3), LT_TENSOR_FENCE(3), LT_DTYPE_NBYTES(2),

    LT_TENSOR_NARROW(6), LT_TENSOR_SELECT(5), LT_TENSOR_SLICE(7), LT_TENSOR_INDEX(4),
    LT_TENSOR_SHARE(6), LT_TENSOR_SPLIT(6), LT_TENSOR_PERMUTE(5), LT_TENSOR_TRANSPOSE(5),
    LT_TENSOR_RESHAPE(5), LT_TENSOR_SQUEEZE(5), LT_TENSOR_UNSQUEEZE(4), LT_TENSOR_DIAGONAL(6),
    LT_TENSOR_WINDOWS(6), LT_TENSOR_REINTERPRET(4), LT_TENSOR_EXPAND(5),

    LT_TENSOR_MAP(4), LT_TENSOR_MAPPING(3), LT_MAPPING_OPEN(6),
    LT_MAPPING_UNREF(1), LT_MAPPING_SIZE(1), LT_MAPPING_TENSOR(5),
    LT_MAPPING_PIN(4), LT_MAPPING_UNPIN(4), LT_MAPPING_EVICT(4), LT_MAPPING_RESIDENT(5),
    LT_MAPPING_SYNC(4), LT_PREFETCH_START(5), LT_PREFETCH_WAIT(3), LT_PREFETCH_FREE(1),

    LT_LOAD_START(5), LT_LOAD_NEXT(5), LT_LOAD_WAIT(3), LT_LOAD_FREE(1), LT_SCAN_START(5),
    LT_SCAN_NEXT(4), LT_SCAN_FREE(1), LT_SAVE_START(6), LT_SAVE_WAIT(4), LT_SAVE_CANCEL(1),
    LT_SAVE_FREE(1),

    LT_DATASET_NEW(5), LT_DATASET_MIX(5), LT_DATASET_SUBSET(4), LT_DATASET_SPLIT(6),
    LT_DATASET_SAMPLES(1), LT_DATASET_UNREF(1), LT_LOADER_NEW(4), LT_LOADER_NEXT(4),
    LT_LOADER_QUERY(3), LT_LOADER_SEEK(4), LT_LOADER_SEEK_STEP(3), LT_LOADER_STATE(3),
    LT_LOADER_RESTORE(4), LT_LOADER_FREE(1),

    LT_BATCH_SIZE(1), LT_BATCH_PADDING(1), LT_BATCH_INDICES(1), LT_BATCH_SOURCES(1),
    LT_BATCH_TENSOR(2), LT_BATCH_LENGTHS(2), LT_BATCH_EXTRA(3), LT_BATCH_MAX_SEQLEN(2),
    LT_BATCH_FREE(1);

    static final int MOST_WORDS = 7;
    private static final MethodHandle WORDS = Linker.nativeLinker().downcallHandle(
            FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG,
                    JAVA_LONG, JAVA_LONG));

    /** For the functions that return a struct lt_str. It is linked on first use. */
    private static final class Text {
        static final MethodHandle HANDLE = Linker.nativeLinker().downcallHandle(
                FunctionDescriptor.of(MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG), JAVA_LONG,
                        JAVA_LONG));
    }

    final int words;
    // Threads that race to set it find the same value, which is immutable.
    private MemorySegment symbol;

    Call(int words) {
        this.words = words;
    }

    String cName() {
        return name().toLowerCase(Locale.ROOT);
    }

    private MemorySegment symbol() {
        MemorySegment found = symbol;
        if (found == null) {
            found = Library.SYMBOLS.find(cName()).orElse(null);
            if (found == null) {
                throw new UnsatisfiedLinkError("this liblazytensor has no " + cName());
            }
            symbol = found;
        }
        return found;
    }

    /** The result's bits past those of its C type are arbitrary, so cast it to that type. */
    long call(long... arguments) {
        if (arguments.length != words) {
            throw new AssertionError(cName() + " takes " + words + " words");
        }
        long[] a = Arrays.copyOf(arguments, MOST_WORDS);
        try {
            return (long) WORDS.invokeExact(symbol(), a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    /** Calls a function that returns a bool. */
    boolean holds(long... arguments) {
        return (byte) call(arguments) != 0;
    }

    /** Calls a function that returns a struct lt_str. */
    String text(Frame frame, long object, long index) {
        try {
            MemorySegment text = (MemorySegment) Text.HANDLE.invokeExact(symbol(),
                    (SegmentAllocator) frame.arena, object, index);
            return Struct.STR.at(text.address()).text("data", "len");
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }
}
