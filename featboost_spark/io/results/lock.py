"""One writer to a folder at a time, on any file system.

Claims are files named 1, 2, 3 and so on, and the highest holds the lock. A dead writer's claim is
superseded, never replaced, so of two processes that find it dead only one can create the next.
"""

import json
import logging
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

from featboost_spark.errors import FeatBoostError
from featboost_spark.io.location import Location

HEARTBEAT_SECONDS = 10.0
LAPSE_SECONDS = 120.0
_CLAIM_WRITE_SECONDS = 5.0  # A claim that is still unreadable after this was cut short.
_START_TOLERANCE_SECONDS = 2.0  # A process's start time moves when the clock is adjusted.


class WriterLock:
    """A lock kept in `folder`. Errors name `target`, the folder that it protects."""

    def __init__(self, folder: Location, target: Location) -> None:
        self._folder = folder
        self._target = target
        owner = {
            "host": socket.gethostname(),
            "namespace": _process_namespace(),
            "pid": os.getpid(),
            "started": psutil.Process().create_time(),
            "token": uuid.uuid4().hex,
        }
        self._claim = json.dumps(owner).encode()
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, name="output-lock", daemon=True)

    def require_free(self) -> None:
        """Refuse a writer that is known to be alive, without waiting to find out."""
        self._unseen_writer(self._latest())

    def acquire(self) -> None:
        """Take the lock. A writer on another machine is watched until it moves or lapses."""
        latest = self._latest()
        if writer := self._unseen_writer(latest):
            self._await_lapse(writer)
        # Reading it back catches most races on stores whose exclusive creation is not atomic.
        if not ((self._folder / str(latest + 1)).create(self._claim) and self.is_held()):
            raise self._busy("another process")
        self._heart.start()

    def is_held(self) -> bool:
        """Whether the latest claim is this one's."""
        try:
            return (self._folder / str(self._latest())).read_bytes() == self._claim
        except FileNotFoundError:
            return False

    def require_held(self) -> None:
        """Refuse to go on once another run has taken the folder."""
        if not self.is_held():
            raise FeatBoostError(
                f"This run lost its lock on {self._target}: another run took the folder over, or "
                "it was deleted. Nothing was published. Run again with an --out of its own."
            )

    def release(self) -> None:
        """Stop the heartbeat, and delete the claims if the lock is still this one's."""
        self._released.set()
        self._heart.join()
        if self.is_held():
            own = self._folder / str(self._latest())
            # The moment that its own claim is gone, the folder may be the next writer's.
            for file in sorted(self._folder.children(), key=lambda file: file == own):
                file.delete()
            self._folder.delete_if_empty()

    def _latest(self) -> int:
        names = (child.name for child in self._folder.children())
        return max((int(name) for name in names if name.isdecimal()), default=0)

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            # One failed beat must not end the rest; a lapse is caught before publishing.
            with suppress(Exception):
                if self.is_held():
                    (self._folder / "heartbeat").write_bytes(b"")

    def _last_sign(self) -> float | None:
        """When the holder last wrote, by the file system's clock. None if it has left."""
        try:
            return max((file.modified for file in self._folder.files()), default=None)
        except FileNotFoundError:
            return None

    def _unseen_writer(self, number: int) -> str | None:
        """A claim's owner, if its process cannot be seen from here. A live one here is refused."""
        try:
            owner = json.loads((self._folder / str(number)).read_bytes())
        except FileNotFoundError:
            return None
        except ValueError:
            if time.time() - (self._last_sign() or 0) < _CLAIM_WRITE_SECONDS:
                raise self._busy("another process") from None
            return None
        writer = f"process {owner['pid']} on {owner['host']}"
        if (owner["host"], owner["namespace"]) != (socket.gethostname(), _process_namespace()):
            return writer
        if _is_running(owner["pid"], owner["started"]):
            raise self._busy(writer)
        return None

    def _await_lapse(self, writer: str) -> None:
        """YARN starts a dead driver's successor within seconds, and gives it few attempts."""
        first = self._last_sign()
        left = LAPSE_SECONDS - max(0, time.time() - (first or 0))
        if left > 0:
            message = "%s is locked by %s. Waiting up to %.0f seconds to see whether it has died."
            logging.getLogger(__name__).warning(message, self._target, writer, left)
        deadline = time.monotonic() + left
        while time.monotonic() < deadline:
            time.sleep(HEARTBEAT_SECONDS / 10)
            if (sign := self._last_sign()) is None:
                return
            if sign != first:
                raise self._busy(writer)

    def _busy(self, writer: str) -> FeatBoostError:
        return FeatBoostError(
            f"{self._target} is being written by another run ({writer}). "
            "Wait for it, or choose another --out."
        )


def _process_namespace() -> str:
    """Containers can share a host name while they cannot see each other's processes."""
    try:
        return str(Path("/proc/self/ns/pid").readlink())
    except OSError:
        return ""


def _is_running(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        is_same = abs(process.create_time() - started) < _START_TOLERANCE_SECONDS
        return is_same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
