// SPDX-License-Identifier: MIT
package org.lazytensor;

/** The type of a tensor's elements. {@code lazytensor-compute(7)} says which are cast to which. */
public enum DType {
    /** Bytes that are 0 or 1. */
    BOOL,
    /** Unsigned integers of 8 bits. */
    U8,
    /** Signed integers of 8 bits. */
    I8,
    /** Unsigned integers of 16 bits. */
    U16,
    /** Signed integers of 16 bits. */
    I16,
    /** Unsigned integers of 32 bits. */
    U32,
    /** Signed integers of 32 bits. */
    I32,
    /** Unsigned integers of 64 bits. */
    U64,
    /** Signed integers of 64 bits. */
    I64,
    /** IEEE 754 floats of 16 bits. */
    F16,
    /** Floats of 16 bits that are the upper half of an F32. */
    BF16,
    /** IEEE 754 floats of 32 bits. */
    F32,
    /** IEEE 754 floats of 64 bits. */
    F64,
    /** Complex numbers of 64 bits. */
    C64,
    /** Complex numbers of 128 bits. */
    C128,
    /** Floats of 8 bits, with 4 of exponent and 3 of mantissa. */
    F8_E4M3,
    /** Floats of 8 bits, with 5 of exponent and 2 of mantissa. */
    F8_E5M2,
    /** Floats of 8 bits, with 4 of exponent and 3 of mantissa, and no infinity or -0. */
    F8_E4M3FNUZ,
    /** Floats of 8 bits, with 5 of exponent and 2 of mantissa, and no infinity or -0. */
    F8_E5M2FNUZ,
    /** Floats of 8 bits, with 8 of exponent and 0 of mantissa. */
    F8_E8M0,
    /** Floats of 6 bits, with 2 of exponent and 3 of mantissa. */
    F6_E2M3,
    /** Floats of 6 bits, with 3 of exponent and 2 of mantissa. */
    F6_E3M2,
    /** Floats of 4 bits, of which two share a byte. */
    F4,
    /** Opaque elements, such as numpy's records, strings and dates. */
    BYTES,
    /** ggml's Q4_0 blocks. */
    Q4_0,
    /** ggml's Q4_1 blocks. */
    Q4_1,
    /** ggml's Q5_0 blocks. */
    Q5_0,
    /** ggml's Q5_1 blocks. */
    Q5_1,
    /** ggml's Q8_0 blocks. */
    Q8_0,
    /** ggml's Q8_1 blocks. */
    Q8_1,
    /** ggml's Q2_K blocks. */
    Q2_K,
    /** ggml's Q3_K blocks. */
    Q3_K,
    /** ggml's Q4_K blocks. */
    Q4_K,
    /** ggml's Q5_K blocks. */
    Q5_K,
    /** ggml's Q6_K blocks. */
    Q6_K,
    /** ggml's Q8_K blocks. */
    Q8_K,
    /** ggml's IQ2_XXS blocks. */
    IQ2_XXS,
    /** ggml's IQ2_XS blocks. */
    IQ2_XS,
    /** ggml's IQ3_XXS blocks. */
    IQ3_XXS,
    /** ggml's IQ1_S blocks. */
    IQ1_S,
    /** ggml's IQ4_NL blocks. */
    IQ4_NL,
    /** ggml's IQ3_S blocks. */
    IQ3_S,
    /** ggml's IQ2_S blocks. */
    IQ2_S,
    /** ggml's IQ4_XS blocks. */
    IQ4_XS,
    /** ggml's IQ1_M blocks. */
    IQ1_M,
    /** ggml's TQ1_0 blocks. */
    TQ1_0,
    /** ggml's TQ2_0 blocks. */
    TQ2_0,
    /** ggml's MXFP4 blocks. */
    MXFP4,
    /** ggml's NVFP4 blocks. */
    NVFP4,
    /** ggml's Q1_0 blocks. */
    Q1_0,
    /** ggml's Q2_0 blocks. */
    Q2_0;

    private static final DType[] VALUES = values();

    static DType of(long code) {
        return VALUES[(int) code - 1];
    }

    /** Null is LT_DTYPE_NONE. */
    static int code(DType dtype) {
        return dtype == null ? 0 : dtype.ordinal() + 1;
    }
}
