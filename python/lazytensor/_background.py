# SPDX-License-Identifier: MIT
"""The future of a save. Imported on use, as concurrent.futures is slow to import."""

import threading
import warnings
from concurrent.futures import Future

from . import _native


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


def finish(job: _native.Save) -> Future[None]:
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

    threading.Thread(target=wait, name="lazytensor-save", daemon=False).start()
    return future
