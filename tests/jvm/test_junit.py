"""The JUnit tests in java/src/test, run once against the jar, and reported one by one."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cli.conftest import ROOT
from jvm.conftest import JAR, QUICK_START

SOURCES = sorted((ROOT / "java/src/test/java/org/lazytensor").glob("*.java"))
TESTS = [
    f"{source.stem}.{name}"
    for source in SOURCES
    for name in re.findall(r"@(?:Parameterized)?Test\b.*?void (\w+)", source.read_text(), re.S)
]
JUNIT = [
    Path(f"/usr/share/java/{name}.jar")
    for name in (
        "apiguardian-api",
        "junit-jupiter-api",
        "junit-jupiter-engine",
        "junit-jupiter-params",
        "junit-platform-commons",
        "junit-platform-console",
        "junit-platform-engine",
        "junit-platform-launcher",
        "junit-platform-reporting",
        "opentest4j",
        "opentest4j-reporting-events",
        "opentest4j-reporting-schema",
        "picocli",
        "univocity-parsers",
    )
]


@pytest.fixture(scope="module")
def cases(jdk, tmp_path_factory):
    if not all(jar.exists() for jar in JUNIT):
        pytest.skip("Debian's junit5 is not installed")
    folder = tmp_path_factory.mktemp("junit")
    path = ":".join(map(str, [JAR, folder, *JUNIT]))
    checks = ["--release=22", "-Werror", "-Xlint:all,-path"]
    jdk("javac", f"-J{QUICK_START}", *checks, "-cp", path, "-d", folder, *SOURCES)
    options = [f"-Dlazytensor.include={ROOT / 'include'}", f"-Djava.io.tmpdir={folder}"]
    launcher = ["org.junit.platform.console.ConsoleLauncher", "-p", "org.lazytensor"]
    done = jdk("java", *options, "-cp", path, *launcher, "--reports-dir=.", cwd=folder, check=False)
    report = folder / "TEST-junit-jupiter.xml"
    assert report.exists(), done.stdout + done.stderr
    found = {}
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.get('classname').split('.')[-1]}.{case.get('name').split('(')[0]}"
        found.setdefault(name, []).append(case)
    assert found.keys() == set(TESTS)
    return found


@pytest.mark.parametrize("name", TESTS)
def test_junit(cases, name):
    for case in cases[name]:
        for problem in case.findall("failure") + case.findall("error"):
            pytest.fail(problem.text, pytrace=False)
        for reason in case.findall("skipped"):
            pytest.skip(reason.text.splitlines()[0])
