// SPDX-License-Identifier: MIT
package org.lazytensor;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** Loads the native library: the jar's own, or the one that lazytensor.library names. */
@SuppressWarnings("restricted")
final class Library {
    static final SymbolLookup SYMBOLS = load();

    private Library() {}

    private static SymbolLookup load() {
        String chosen = System.getProperty("lazytensor.library");
        if (chosen != null) {
            return SymbolLookup.libraryLookup(chosen, Arena.global());
        }
        try {
            return loadFromJar();
        } catch (IOException e) {
            throw new UncheckedIOException("cannot unpack liblazytensor into java.io.tmpdir", e);
        }
    }

    /** The first of the files is the library, which finds the others beside it. */
    private static SymbolLookup loadFromJar() throws IOException {
        String[] names;
        try (InputStream index = resource("files")) {
            names = new String(index.readAllBytes(), StandardCharsets.UTF_8).split("\n");
        }
        Path folder = Files.createTempDirectory("lazytensor");
        try {
            for (String name : names) {
                try (InputStream bytes = resource(name)) {
                    Files.copy(bytes, folder.resolve(name));
                }
            }
            return SymbolLookup.libraryLookup(folder.resolve(names[0]), Arena.global());
        } catch (IllegalArgumentException e) {
            throw (Error) new UnsatisfiedLinkError("cannot load liblazytensor from " + folder
                    + ": java.io.tmpdir is mounted noexec, or glibc is too old").initCause(e);
        } finally {
            for (String name : names) {
                Files.deleteIfExists(folder.resolve(name));
            }
            Files.delete(folder);
        }
    }

    private static InputStream resource(String name) {
        String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
        InputStream stream = Library.class.getResourceAsStream(platform + "/" + name);
        if (stream == null) {
            throw new UnsatisfiedLinkError("this jar has no liblazytensor for " + platform
                    + "; name one with -Dlazytensor.library=PATH");
        }
        return stream;
    }
}
