// SPDX-License-Identifier: MIT
package org.lazytensor;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.junit.jupiter.api.Assertions.*;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class LoaderTest extends Fixtures {
    private static final List<Long> ALL = LongStream.range(0, 100).boxed().toList();

    /** Row i of either shard starts with 3 i. */
    private Dataset rows() throws IOException {
        matrix("part-0.safetensors", 50, 3);
        matrix("part-1.safetensors", 50, 3);
        return Dataset.of(Field.of("x", path("part-*.safetensors")));
    }

    /** The samples of the rest of an epoch, once their values are checked. */
    private static List<Long> epoch(Loader loader) {
        List<Long> seen = new ArrayList<>();
        for (Batch batch : loader) {
            try (batch) {
                long[] indices = batch.indices();
                assertArrayEquals(new long[] {batch.size(), 3}, batch.tensor("x").shape());
                for (int i = 0; i < indices.length; i++) {
                    assertEquals(3 * (indices[i] % 50),
                            batch.tensor("x").segment().getAtIndex(JAVA_FLOAT, 3 * i));
                    seen.add(indices[i]);
                }
            }
        }
        return seen;
    }

    private static List<Long> sorted(List<Long> samples) {
        return samples.stream().sorted().toList();
    }

    private static Batch first(Field field, int size) throws IOException {
        try (Loader loader = new Loader(Dataset.of(field), new LoaderOptions(size))) {
            return loader.next();
        }
    }

    @Test
    void eachIterationIsAnEpoch() throws IOException {
        try (Dataset rows = rows(); Loader plain = new Loader(rows, new LoaderOptions(8));
                Loader loader = new Loader(rows, new LoaderOptions(8).shuffle(7))) {
            assertEquals(100, rows.size());
            assertEquals(ALL, epoch(plain));
            List<Long> first = epoch(loader);
            List<Long> second = epoch(loader);
            assertEquals(List.of(ALL, ALL), List.of(sorted(first), sorted(second)));
            assertTrue(!first.equals(ALL) && !first.equals(second));
            assertEquals(new Loader.Status(2, 0, 26, 13, null), loader.status());
            loader.seekEpoch(1);
            assertEquals(second, epoch(loader));
            loader.seekStep(12);
            assertEquals(first.subList(96, 100), epoch(loader));
        }
    }

    @Test
    void aStateResumesAtTheNextBatch() throws IOException {
        try (Dataset rows = rows();
                Loader loader = new Loader(rows, new LoaderOptions(8).shuffle(7));
                Loader resumed = new Loader(rows, new LoaderOptions(5).shuffle(0))) {
            Iterator<Batch> batches = loader.iterator();
            batches.next().close();
            assertTrue(batches.hasNext());
            resumed.restore(loader.state());
            assertEquals(8, resumed.status().position());
            assertEquals(epoch(loader), epoch(resumed));
            assertThrows(IOException.class, () -> resumed.restore(new byte[3]));
        }
    }

    @Test
    void anIteratorThatHasEndedStaysSo() throws IOException {
        try (Loader loader = new Loader(rows(), new LoaderOptions(100))) {
            Iterator<Batch> batches = loader.iterator();
            batches.next().close();
            assertFalse(batches.hasNext() || batches.hasNext());
            assertThrows(NoSuchElementException.class, batches::next);
            assertEquals(1, loader.status().epoch());
        }
    }

    @Test
    void ranksShareAnEpoch() throws IOException {
        Dataset rows = rows();
        List<Long> seen = new ArrayList<>();
        for (int rank = 0; rank < 2; rank++) {
            seen.addAll(epoch(new Loader(rows, new LoaderOptions(8).shuffle(1).rank(rank, 2))));
        }
        assertEquals(ALL, sorted(seen));
        assertEquals(96,
                epoch(new Loader(rows, new LoaderOptions(8).tail(LoaderOptions.Tail.DROP))).size());
        assertEquals(28,
                new Loader(rows, new LoaderOptions(128).tail(LoaderOptions.Tail.PAD).depth(1))
                .next().padding());
    }

    @Test
    void fieldsAreCutAndCast() throws IOException {
        Tensor tokens = Tensor.of(new short[] {1, 2, 0, 4, 5, 6, 7});
        Batch scaled = first(Field.of("x", tokens).dtype(DType.F32).affine(0.5, -1), 2);
        assertArrayEquals(new float[] {-0.5f, 0}, scaled.tensor("x").toFloatArray());
        Batch targets = first(Field.of("x", tokens).window(3, 2).rowOffset(1), 2);
        assertArrayEquals(new int[] {2, 0, 4, 4, 5, 6}, targets.tensor("x").toIntArray());

        Batch packed = first(Field.of("x", tokens).window(7).endToken(0)
                .extras(Field.Extra.POSITIONS), 1);
        assertArrayEquals(new long[] {0, 1, 2, 0, 1, 2, 3},
                packed.extra("x", Field.Extra.POSITIONS).toLongArray());
        assertEquals(4, packed.maxSeqlen("x"));
        refused("no MASK of a field x", () -> packed.extra("x", Field.Extra.MASK));
        refused("field y", () -> packed.tensor("y"));

        List<Tensor> offsets = List.of(Tensor.of(new long[] {0, 1, 7}));
        Batch padded = first(Field.of("x", tokens).offsets(offsets).maxLength(3).padMultiple(2)
                .pad(-1).padLeft(), 2);
        assertArrayEquals(new int[] {-1, -1, -1, 1, -1, 2, 0, 4}, padded.tensor("x").toIntArray());
        assertArrayEquals(new long[] {1, 3}, padded.lengths("x").toLongArray());
        refused("offsets for 0", () -> Field.of("x", tokens).offsets(List.of()));
    }

    @Test
    void datasetsAreSplitAndMixed() throws IOException {
        Dataset rows = rows();
        List<Dataset> parts = rows.split(1, 0.9, 0.1);
        assertEquals(List.of(90L, 10L), parts.stream().map(Dataset::size).toList());
        Dataset chosen = rows.subset(Tensor.of(new int[] {70, 3}));
        assertEquals(List.of(70L, 3L), epoch(new Loader(chosen, new LoaderOptions(8))));
        Batch mixed = new Loader(Dataset.mix(parts, 1, 3), new LoaderOptions(8)).next();
        assertEquals(6, Arrays.stream(mixed.sources()).sum());
        refused("1 weights", () -> Dataset.mix(parts, 1));
        assertThrows(IllegalArgumentException.class, () -> Dataset.mix(List.of()));
    }

    @Test
    void failuresAreReported() throws IOException {
        Dataset rows = rows();
        refused("'y'",
                () -> Dataset.of(Field.of("x", weight()), Field.of("y", Tensor.of(new int[3]))));
        Files.write(folder.resolve("part-0.safetensors"), new byte[0]);
        fails(UncheckedIOException.class, "part-0",
                () -> epoch(new Loader(rows, new LoaderOptions(8))));
    }

    @Test
    void closingABatchClosesItsTensorsButNotTheirViews() throws IOException {
        Batch batch = first(Field.of("x", weight()), 4);
        Tensor x = batch.tensor("x");
        Tensor kept = x.view();
        var segment = x.segment();
        batch.close();
        closed(x::shape);
        closed(() -> segment.get(JAVA_FLOAT, 0));
        closed(() -> batch.tensor("x"));
        assertArrayEquals(counting(24), kept.toFloatArray());
    }
}
