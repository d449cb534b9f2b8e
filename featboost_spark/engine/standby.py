"""A process that loads the workers' libraries while a local Spark is still starting.

Spark starts its Python daemon only at the first task, which then waits seconds for imports. So the
driver starts this standby early. The daemon that Spark starts hands it its streams and environment,
and a fork of the standby serves in its place. Where that fails, the daemon serves by itself.
"""

import atexit
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

DAEMON = "featboost_spark.engine.daemon"
OPTION = "--standby"
ADDRESS = "FEATBOOST_STANDBY"  # The variable that tells a daemon where the standby listens.

_STREAMS = [0, 1, 2]


@cache
def start() -> str:
    """Start this process's standby, once. Returns its address, or "" where there can be none."""
    if os.name != "posix" or not Path(__file__).exists():
        return ""
    folder = Path(tempfile.mkdtemp(prefix="featboost-"))  # For this user alone.
    address = str(folder / "standby")
    path = os.pathsep.join([*filter(None, sys.path), str(Path(__file__).parents[2])])
    as_in_spark = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen()
            process = subprocess.Popen(
                [sys.executable, "-m", DAEMON, OPTION, str(listener.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | as_in_spark | {"PYTHONPATH": path},
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
    except OSError:  # Such as a temporary folder whose path is too long for a socket.
        shutil.rmtree(folder)
        return ""
    atexit.register(_stop, process, folder)
    return address


def _stop(process: subprocess.Popen[bytes], folder: Path) -> None:
    with process:  # Closes its input, and waits for it.
        process.terminate()
    shutil.rmtree(folder, ignore_errors=True)


def wait_for_spark(load_libraries: Callable[[], None]) -> None:
    """In the standby: returns in each fork that is to be a daemon.

    The standby itself exits when its input closes, which it does however the driver ends.
    """
    listener = socket.socket(fileno=int(sys.argv[2]))

    def leave(*_: object) -> None:
        shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)
        os._exit(0)

    signal.signal(signal.SIGTERM, leave)
    load_libraries()
    identity = _identity()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        caller, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            listener.close()
            _take_over(caller, identity)
            return
        caller.close()
    leave()


def hand_over() -> bool:
    """In a daemon: let the standby serve until Spark stops it. False, at once, if it will not."""
    if not os.getenv(ADDRESS):
        return False
    state = [_identity(), sys.argv, sys.path, str(Path.cwd()), dict(os.environ)]
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ[ADDRESS])
        socket.send_fds(connection, [b"?"], _STREAMS)
        connection.sendall(json.dumps(state).encode() + b"\n")
        if connection.recv(1):
            connection.recv(1)  # Spark watches this process, so it lasts as long as the fork.
            return True
    return False


def _take_over(caller: socket.socket, own_identity: list[Any]) -> None:
    streams = socket.recv_fds(caller, 1, len(_STREAMS))[1]
    with caller.makefile("rb") as lines:
        identity, sys.argv, sys.path[:], folder, environment = json.loads(lines.readline())
    if identity != own_identity:
        os._exit(0)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for given, own in zip(streams, _STREAMS, strict=True):
        os.dup2(given, own)
        os.close(given)
    caller.sendall(b"!")
    caller.detach()  # It stays open until this process ends.


def _identity() -> list[Any]:
    """What decides the outcome of the imports, and so must be the same in both processes."""
    specs = map(find_spec, ("pyspark", "numpy", "scipy", "pyarrow", "numba", "featboost_spark"))
    return [
        sys.prefix,
        [spec and spec.origin and os.path.realpath(spec.origin) for spec in specs],
        os.getenv("OPENBLAS_NUM_THREADS") or os.getenv("OMP_NUM_THREADS"),
        os.getenv("PYTHONHASHSEED"),
        {name: value for name, value in os.environ.items() if name.startswith("NUMBA_")},
    ]
