// SPDX-License-Identifier: MIT
package org.lazytensor;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.junit.jupiter.api.Test;

/** Has the C++ compiler hold all that the binding assumes against the headers. */
class LayoutTest extends Fixtures {
    private static final String PRELUDE = """
            #include <lazytensor/lazytensor.h>
            #include <type_traits>
            // How many words of integers a value is passed in. A float would need another register.
            template <class T> constexpr int words = std::is_integral_v<T> || std::is_enum_v<T> ||
                std::is_pointer_v<T> || std::is_same_v<T, lt_device> ? 1 : 100;
            template <> constexpr int words<lt_str> = 2;
            template <> constexpr int words<void> = 0;
            template <class R, class... A> constexpr int takes(R (*)(A...))
            { return (0 + ... + words<A>); }
            template <class R, class... A> constexpr int returns(R (*)(A...)) { return words<R>; }
            """;

    /** What the compiler says of these conditions, which is nothing if they all hold. */
    private String compile(List<String> conditions) throws Exception {
        StringBuilder source = new StringBuilder(PRELUDE);
        conditions.forEach(each -> source.append("static_assert(%s, \"%1$s\");\n".formatted(each)));
        Path file = Files.writeString(folder.resolve("layout.cc"), source);
        Process compiler = new ProcessBuilder("c++", "-std=c++17", "-fsyntax-only",
                "-I" + System.getProperty("lazytensor.include"), file.toString())
                .redirectErrorStream(true).start();
        String output = new String(compiler.getInputStream().readAllBytes());
        assertEquals(output.isEmpty(), compiler.waitFor() == 0, output);
        return output;
    }

    @Test
    void structsMatch() throws Exception {
        List<String> conditions = new ArrayList<>();
        for (Struct struct : Struct.values()) {
            String type = "lt_" + struct.name().toLowerCase(Locale.ROOT);
            // One that announces its size can grow at its end.
            String relation = struct.members.containsKey("size") ? ">=" : "==";
            conditions.add("sizeof(%s) %s %d".formatted(type, relation, struct.size));
            struct.members.forEach((name, member) -> {
                conditions.add("offsetof(%s, %s) == %d".formatted(type, name, member.offset()));
                conditions.add("sizeof(((%s *)0)->%s) == %d".formatted(type, name, member.size()));
            });
        }
        assertEquals("", compile(conditions));
    }

    @Test
    void constantsMatch() throws Exception {
        List<String> conditions = new ArrayList<>();
        for (var field : Constants.class.getDeclaredFields()) {
            conditions.add("(int64_t)%s == %s".formatted(field.getName(), field.get(null)));
        }
        for (DType dtype : DType.values()) {
            conditions.add("LT_%s == %d".formatted(dtype, DType.code(dtype)));
        }
        conditions.add("LT_DTYPE_NONE == " + DType.code(null));
        for (Device.Type type : Device.Type.values()) {
            conditions.add("LT_DEVICE_%s == %d".formatted(type, new Device(type, 0).word()));
        }
        for (MapOption option : MapOption.values()) {
            conditions.add("LT_MAP_%s == %d".formatted(option, MapOption.flags(option)));
        }
        for (Field.Extra extra : Field.Extra.values()) {
            conditions.add("LT_EXTRA_%s == %d".formatted(extra, extra.flag()));
        }
        for (LoaderOptions.Order order : LoaderOptions.Order.values()) {
            conditions.add("LT_ORDER_%s == %d".formatted(order, order.ordinal()));
        }
        for (LoaderOptions.Tail tail : LoaderOptions.Tail.values()) {
            conditions.add("LT_TAIL_%s == %d".formatted(tail, tail.ordinal()));
        }
        assertEquals("", compile(conditions));
    }

    @Test
    void everyDtypeHasAName() throws Exception {
        String header = System.getProperty("lazytensor.include") + "/lazytensor/dtype.h";
        String body = Files.readString(Path.of(header)).split("enum lt_dtype \\{|};")[1];
        assertEquals(DType.values().length + 1, body.split("\n\tLT_").length - 1);
    }

    @Test
    void functionsTakeWholeWords() throws Exception {
        List<String> conditions = new ArrayList<>();
        for (Call call : Call.values()) {
            boolean text = call == Call.LT_FILE_NAME || call == Call.LT_TENSOR_NAME;
            assertTrue(call.words <= (text ? 2 : Call.MOST_WORDS), call.name());
            assertTrue(Library.SYMBOLS.find(call.cName()).isPresent(), call.name());
            conditions.add("takes(%s) == %d".formatted(call.cName(), call.words));
            conditions.add("returns(%s) %s".formatted(call.cName(), text ? "== 2" : "<= 1"));
        }
        assertEquals("", compile(conditions));
    }

    @Test
    void aMismatchIsSeen() throws Exception {
        List<String> wrong = List.of("offsetof(lt_str, len) == 4", "returns(lt_cpu_quota) <= 1");
        String output = compile(wrong);
        wrong.forEach(condition -> assertTrue(output.contains(condition), output));
    }
}
