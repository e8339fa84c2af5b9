// SPDX-License-Identifier: MIT
/**
 * Tensor files, mapped or loaded as memory segments of any size, by way of liblazytensor.
 *
 * <p>Start with {@link org.lazytensor.TensorFile} for models, and {@link org.lazytensor.Loader} for
 * batches. The C library's manual, from {@code lazytensor(7)} on, has the details of each call.
 *
 * <h2>Errors</h2>
 *
 * An argument that the library refuses is an {@link java.lang.IllegalArgumentException}, and any
 * other failure is an {@link java.io.IOException}. Both have the library's message. Interrupting a
 * thread cancels what it waits for, with an {@link java.io.InterruptedIOException}, and leaves its
 * interrupt status set.
 *
 * <h2>Lifetimes and threads</h2>
 *
 * Each object is closed by itself: a tensor outlives its file, and a view its tensor. Memory is
 * freed with the last object that has it. Using a closed object, or its segment, is an {@link
 * java.lang.IllegalStateException}. A load or a save that has started goes on when its tensors are
 * closed.
 *
 * <p>An object that is not closed is freed once it and its segments are unreachable. So that this
 * happens in time, {@link java.lang.System#gc} is called whenever the memory of tensors and batches
 * has grown by 1 GiB and by a quarter.
 *
 * <p>All objects are safe from any thread, except for iterators, fields and options.
 */
package org.lazytensor;
