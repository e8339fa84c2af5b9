"""A real FUSE mount: rclone's, of a local folder, which it treats as it would an object store."""

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .stores import NotInstalled


@contextlib.contextmanager
def rclone_mount(store: Path, place: Path, *options: str) -> Iterator[Path]:
    """Mounts the folder `store` at `place`. The endings .log and .pid give rclone's."""
    if not shutil.which("rclone") or not shutil.which("fusermount3"):
        raise NotInstalled("rclone or fuse3 is not installed")
    place.mkdir()
    log = place.with_suffix(".log")
    # On that signal rclone unmounts, so a test that is killed leaves no mount either.
    command = ["setpriv", "--pdeathsig=TERM", "rclone", "mount", str(store), str(place), *options]
    command += ["--config=", f"--cache-dir={place}.cache", f"--log-file={log}"]
    with subprocess.Popen(command) as daemon:
        try:
            place.with_suffix(".pid").write_text(str(daemon.pid))
            while not os.path.ismount(place):
                if daemon.poll() is not None:
                    raise NotInstalled(f"FUSE is not available: {log.read_text()[-200:]}")
                time.sleep(0.01)
            yield place
        finally:
            subprocess.run(["fusermount3", "-uzq", place], check=False)
            daemon.kill()
