"""Programs that have only the jar, in an empty folder."""

import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import xxhash
from cli.conftest import BUILD, ROOT
from jvm.conftest import JAR, JDK, QUICK_START
from safetensors.numpy import load_file

IMPORTS = """
import java.lang.foreign.*;
import java.nio.file.*;
import java.util.*;
import org.lazytensor.*;
"""
DEBIAN_MAVEN = Path("/usr/share/maven-repo")


@pytest.fixture
def java(jdk, here):
    """Runs the body of a main method."""
    shutil.copy(JAR, here)

    def run(body, *options, imports=IMPORTS, **kwargs):
        main = f"public static void main(String[] args) throws Exception {{\n{body}\n}}"
        Path("Main.java").write_text(f"{imports}\nclass Main {{\n{main}\n}}")
        return jdk("java", "-ea", QUICK_START, *options, "-cp", JAR.name, "Main.java", **kwargs)

    return run


def examples(page):
    return re.findall(r"^```java\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def test_the_manual_and_the_readme(java):
    imports, *blocks = examples("docs/java.md")
    (readme,) = examples("README.md")
    java("\n".join([*blocks, readme]), imports=imports)
    assert load_file("model/model.safetensors")["weight"].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert np.load("copy.npy").tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_large_tensor_and_a_shuffled_epoch_need_only_the_jar(java, here):
    large = np.lib.format.open_memmap("large.npy", "w+", np.uint8, (3 << 30,))
    large[-1] = 42
    large.flush()
    np.save("rows.npy", np.arange(1000) * 3)
    Path("tmp").mkdir()
    body = """
        try (var file = TensorFile.open("large.npy");
                var view = file.tensor(file.names().getFirst()).map()) {
            System.out.println(view.segment().get(ValueLayout.JAVA_BYTE, (3L << 30) - 1));
        }
        List<Long> seen = new ArrayList<>();
        var options = new LoaderOptions(64).shuffle(1);
        for (Batch batch : new Loader(Dataset.of(Field.of("x", "rows.npy")), options)) {
            Arrays.stream(batch.tensor("x").toLongArray()).forEach(seen::add);
        }
        System.out.println(seen);
        System.out.println(Files.readString(Path.of("/proc/self/maps")));
    """
    last, seen, maps = java(body, f"-Djava.io.tmpdir={here}/tmp", env={}).stdout.split("\n", 2)
    assert last == "42"
    assert json.loads(seen) != sorted(json.loads(seen)) == list(range(0, 3000, 3))
    loaded = re.findall(r"/.*(?:lazytensor|isal|jansson|uring|zstd).*\.so.*", maps)
    assert loaded
    assert all(name.startswith(f"{here}/tmp/") for name in loaded)
    assert not list(Path("tmp").iterdir())


def test_gpt2_has_the_hashes_of_the_tool(java, tool, download):
    model = download("openai-community/gpt2")
    body = """
        try (var file = TensorFile.open(System.getProperty("model"));
                var out = new java.io.FileOutputStream("values").getChannel()) {
            for (Tensor tensor : file.load().values()) {
                System.out.println(tensor.name() + ";" + tensor.dtype() + ";"
                        + Arrays.toString(tensor.shape()) + ";" + tensor.byteSize());
                for (var bytes = tensor.segment().asByteBuffer(); bytes.hasRemaining(); ) {
                    out.write(bytes);
                }
            }
        }
    """
    lines = [line.split(";") for line in java(body, f"-Dmodel={model}").stdout.splitlines()]
    with Path("values").open("rb") as values:
        found = {
            name: (dtype, json.loads(shape), xxhash.xxh3_64_hexdigest(values.read(int(size))))
            for name, dtype, shape, size in lines
        }
    assert len(found) == 160
    assert found == tool.hashes(model)


def test_an_exit_waits_for_a_save(java):
    java("""
        long[] values = new long[1 << 23];
        Arrays.setAll(values, i -> i);
        Tensors.saveAsync("x.npy", Map.of("x", Tensor.of(values)), new SaveOptions());
        System.exit(0);
    """)
    assert np.array_equal(np.load("x.npy"), np.arange(1 << 23))


FORGETTING = {
    "automatic arenas": "try (Tensor copy = x.load()) { copy.segment(Arena.ofAuto()); }",
    "loaders": "new Loader(dataset, new LoaderOptions(1)).next().close();",
}


@pytest.mark.parametrize("kind", FORGETTING)
def test_what_is_forgotten_starts_a_collection(java, kind):
    """Each round keeps at least 64 MiB, and makes too little garbage on the heap for one."""
    body = f"""
        Tensor x = Tensor.allocate(Device.CPU, DType.U8, 1, 64 << 20);
        Dataset dataset = Dataset.of(Field.of("x", x));
        System.gc();
        var witness = new java.lang.ref.WeakReference<>(new Object());
        for (int i = 0; i < 20 && !witness.refersTo(null); i++) {{
            {FORGETTING[kind]}
        }}
        System.out.print(witness.refersTo(null));
    """
    assert java(body).stdout == "true"


def test_a_property_names_another_library(java):
    library = (BUILD / ".libs/liblazytensor.so.0").resolve()
    body = """
        System.out.println(TensorFile.libraryVersion());
        System.out.println(Files.readString(Path.of("/proc/self/maps")));
    """
    version, maps = java(body, f"-Dlazytensor.library={library}").stdout.split("\n", 1)
    assert set(re.findall(r"/.*liblazytensor.*\.so.*", maps)) == {str(library)}
    assert version == ElementTree.parse(ROOT / "java/pom.xml").findtext("{*}version")


def test_maven_makes_the_same_jar(env, here):
    """Offline, from Debian's repository, whose Surefire has a version of its own."""
    if not shutil.which("mvn") or not (DEBIAN_MAVEN / "org/apache/maven/surefire").exists():
        pytest.skip("Debian's Maven and its plugins are not installed")
    shutil.copytree(JAR.parent / "resources", "resources")
    surefire = max((DEBIAN_MAVEN / "org/apache/maven/surefire/surefire-api").glob("2.*")).name
    command = ["mvn", "--offline", "--batch-mode", "-f", ROOT / "java", "package"]
    command += [f"-Dmaven.repo.local={DEBIAN_MAVEN}", f"-Dlazytensor.build={here}"]
    command += [f"-Dsurefire.version={surefire}", "-Dtest=LayoutTest#everyDtypeHasAName,ViewsTest"]
    env = {**env, "JAVA_HOME": str(JDK.resolve()), "MAVEN_OPTS": QUICK_START}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"Tests run: [1-9]", done.stdout)

    def files(jar):
        with zipfile.ZipFile(jar) as archive:
            return {n for n in archive.namelist() if not re.search(r"/$|^META-INF/maven/", n)}

    assert files(next(Path("maven").glob("lazytensor-*.jar"))) == files(JAR)
