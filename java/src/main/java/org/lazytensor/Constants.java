// SPDX-License-Identifier: MIT
package org.lazytensor;

/** The C constants that no enum stands for, under their own names. LayoutTest checks each. */
final class Constants {
    static final int ENOENT = 2;
    static final int EAGAIN = 11;
    static final int ENOMEM = 12;
    static final int EINVAL = 22;
    static final int ERANGE = 34;
    static final int ENODATA = 61;
    static final int ECANCELED = 125;

    static final int LT_FOREVER = -1;
    static final long LT_TO_END = -1;

    static final int LT_META_NULL = 0;
    static final int LT_META_BOOL = 1;
    static final int LT_META_INTEGER = 2;
    static final int LT_META_REAL = 3;
    static final int LT_META_TEXT = 4;
    static final int LT_META_ARRAY = 5;

    static final int LT_SAVE_CAPTURED = 0;
    static final int LT_SAVE_DURABLE = 1;

    static final long LT_FILE_NO_VERIFY = 1 << 0;
    static final long LT_FILE_LIST_TIES = 1 << 20;
    static final long LT_FILE_DECODE = 1 << 21;
    static final long LT_FILE_CONFIG = 1 << 22;

    static final long LT_TENSOR_LAZY = 1 << 0;
    static final long LT_TENSOR_MAPPED = 1 << 1;
    static final long LT_TENSOR_WRITABLE = 1 << 2;
    static final long LT_TENSOR_CONTIGUOUS = 1 << 3;

    static final long LT_LOAD_KEEP_CACHED = 1 << 0;
    static final long LT_LOAD_NO_VERIFY = 1 << 1;
    static final long LT_LOAD_SATURATE = 1 << 5;
    static final long LT_LOAD_MAP = 1 << 14;
    static final long LT_LOAD_PIN = 1 << 15;

    static final long LT_SAVE_KEEP_CACHED = 1 << 0;
    static final long LT_SAVE_NO_CHECKSUMS = 1 << 2;
    static final long LT_SAVE_DEFLATE = 1 << 3;
    static final long LT_SAVE_SATURATE = 1 << 5;
    static final long LT_SAVE_OVERWRITE = 1 << 11;

    static final long LT_FIELD_PACKED = 1 << 0;
    static final long LT_FIELD_UNPAIRED = 1 << 1;
    static final long LT_FIELD_SATURATE = 1 << 5;
    static final long LT_FIELD_PAD_LEFT = 1 << 9;
    static final long LT_FIELD_WHOLE = 1 << 10;
    static final long LT_FIELD_JITTER = 1 << 11;
    static final long LT_FIELD_ORDERED = 1 << 16;

    static final long LT_LOADER_HELP = 1 << 30;

    private Constants() {}
}
