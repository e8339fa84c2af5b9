// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.junit.jupiter.api.Assertions.*;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

class ViewsTest extends Fixtures {
    private static void has(Tensor view, String shape, int... values) throws IOException {
        assertEquals(shape, Arrays.toString(view.shape()));
        assertArrayEquals(values, view.toIntArray());
        assertArrayEquals(values, view.load().toIntArray());
    }

    @Test
    void viewsHaveTheirElements() throws IOException {
        Tensor lazy = weight();
        for (Tensor t : List.of(lazy, lazy.map(), lazy.load())) {
            Tensor corner = t.index("[:2, 1:4]");
            assertEquals(t.isLazy(), corner.isLazy());
            has(corner, "[2, 3]", 1, 2, 3, 7, 8, 9);
            has(t.slice(0, -1, 99), "[1, 6]", 18, 19, 20, 21, 22, 23);
            has(t.select(0, 1).slice(0, 1, 6, 2), "[3]", 7, 9, 11);
            has(t.select(-1, -1), "[4]", 5, 11, 17, 23);
            has(t.narrow(1, 2, 1), "[4, 1]", 2, 8, 14, 20);
            has(t.narrow(1, 2, 0), "[4, 0]");
            has(t.share(0, 1, 4), "[1, 6]", 6, 7, 8, 9, 10, 11);
            has(corner.split(1, 1, 2).get(1), "[2, 2]", 2, 3, 8, 9);
            has(corner.transpose(0, 1), "[3, 2]", 1, 7, 2, 8, 3, 9);
            has(corner.unsqueeze(0).permute(2, 0, 1), "[3, 1, 2]", 1, 7, 2, 8, 3, 9);
            has(t.reshape(-1, 2).select(0, 5), "[2]", 10, 11);
            has(t.index("[1:2, 2:3]").squeeze(), "[]", 8);
            has(t.index("[1:2, 2:3]").squeeze(1), "[1]", 8);
            has(corner.select(1, 0).expand(2, -1), "[2, 2]", 1, 7, 1, 7);
            has(t.diagonal(1, 0, 1), "[4]", 1, 8, 15, 22);
            has(t.select(0, 0).windows(0, 3, 2), "[2, 3]", 0, 1, 2, 2, 3, 4);
            has(t.index("[0, 1:2]").reinterpret(DType.I32), "[1]", Float.floatToIntBits(1));
        }
    }

    @Test
    void impossibleViewsAreRefused() throws IOException {
        Tensor t = weight();
        refused("weight", () -> t.select(0, 4));
        refused("weight", () -> t.select(0, 1L << 32));
        refused("weight", () -> t.reshape(5, 5));
        refused("weight", () -> t.transpose(0, 1).reshape(24));
        refused("weight", () -> t.split(0, 1, 1));
        refused("negative", () -> t.share(0, 0, -1));
    }
}
