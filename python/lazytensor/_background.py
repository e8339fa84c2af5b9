# SPDX-License-Identifier: MIT
"""The future of a save. Imported on use, as concurrent.futures is slow to import."""

import threading
import warnings
from concurrent.futures import Future

from . import _native

THREAD_NAME = "lazytensor-save"


class SaveFuture(Future[None]):
    """Warns of a failure that nobody asked about, which would be a checkpoint lost in silence."""

    asked = False

    def result(self, timeout: float | None = None) -> None:
        self.exception(timeout)
        super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        error = super().exception(timeout)
        self.asked = True
        return error

    def __del__(self) -> None:
        if self.done() and not self.asked and (error := self.exception()):
            warnings.warn(f"a save in the background failed: {error}", RuntimeWarning, stacklevel=1)


def finish(job: _native.Save, at_once: bool) -> Future[None]:
    future = SaveFuture()
    future.set_running_or_notify_cancel()

    def wait() -> None:
        try:
            job.wait(True, None)
        except Exception as error:
            # Its traceback would hold the future, and put the warning off.
            future.set_exception(error.with_traceback(None))
        else:
            future.set_result(None)

    if at_once:
        wait()
        return future
    try:
        threading.Thread(target=wait, name=THREAD_NAME, daemon=False).start()
    except RuntimeError:  # From Python 3.12, none starts once the interpreter is exiting.
        wait()
    return future


def wait_for_all() -> None:
    for thread in threading.enumerate():
        if thread.name == THREAD_NAME and thread.is_alive():
            thread.join()
