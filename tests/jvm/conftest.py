import subprocess

import pytest
from cli.conftest import BUILD, FAKE, download, here, tool  # noqa: F401
from servers import isolated

JAR = BUILD / "jvm" / "lazytensor.jar"
JDK = BUILD / "jvm" / "jdk"
# The optimising compiler costs a short program more than it saves.
QUICK_START = "-XX:TieredStopAtLevel=1"


@pytest.fixture(scope="session")
def env(tmp_path_factory):
    if not JAR.exists():
        pytest.skip("there is no jar: ./dev jvm takes JDK 22 or later, or micromamba")
    found = isolated(tmp_path_factory.mktemp("home"))
    return {**found, "LC_ALL": "C.UTF-8", "LD_LIBRARY_PATH": str(FAKE)}


@pytest.fixture(scope="session")
def jdk(env):
    """Runs one of the JDK's programs, which must succeed."""

    def run(program, *args, check=True, **kwargs):
        kwargs = {"env": env, "capture_output": True, "text": True, "timeout": 900, **kwargs}
        done = subprocess.run([JDK / "bin" / program, *args], **kwargs)
        assert not check or done.returncode == 0, f"{done.stdout}{done.stderr}"
        return done

    return run
