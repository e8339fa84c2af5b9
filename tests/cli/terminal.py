"""Running the tool on a pseudo-terminal."""

import contextlib
import os
import pty
import re
import select
import termios
import tty

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
PROGRESS = re.compile(r"\r[^\r\n\x1b]*\x1b\[K")


class Terminal:
    """The tool, running with its output and its messages on a terminal."""

    def __init__(self, tool, *args, columns=80, lines=24, **kwargs):
        self.fd, theirs = pty.openpty()
        tty.setraw(theirs)
        termios.tcsetwinsize(theirs, (lines, columns))
        self.process = tool.start(*args, **{"stdout": theirs, "stderr": theirs, **kwargs})
        os.close(theirs)
        self.seen = b""

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)

    def read(self, until=None):
        """All that it has written, once that has the bytes `until` or the tool has ended."""
        with contextlib.suppress(OSError):  # which is how a terminal tells its end
            while until is None or until not in self.seen:
                assert select.select([self.fd], [], [], 60)[0], self.seen
                self.seen += os.read(self.fd, 1 << 16)
        return self.seen.decode(errors="strict" if until is None else "ignore")


def screen(tool, *args, **kwargs):
    """What a command leaves on a terminal, with its colours."""
    with Terminal(tool, *args, **kwargs) as terminal:
        text = PROGRESS.sub("", terminal.read())
        assert terminal.process.wait() in (0, 1), text
        return text
