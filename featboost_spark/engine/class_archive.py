"""An archive of the classes that a local Spark loads, with which its JVM starts in half the time.

This is Java's own class data sharing. The first command that succeeds writes the archive, beside
the compiled kernels. An empty archive records that this Java can have none.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

_PREFIX = "spark-classes-"
_COMMANDS = "com.sun.management:type=DiagnosticCommand"  # What `jcmd` calls. A JRE has no jcmd.


class ClassArchive:
    """The archive for one Java and one Spark. A new version of either gets a new one."""

    def __init__(self, java: str, jars: Path) -> None:
        stamp = repr([(path, path.stat().st_mtime_ns) for path in (Path(java).resolve(), jars)])
        folder = os.getenv("NUMBA_CACHE_DIR") or Path(__file__).parent / "__pycache__"
        name = f"{_PREFIX}{hashlib.sha256(stamp.encode()).hexdigest()[:16]}.jsa"
        self.path = Path(folder, name).absolute()
        with suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self._is_due = os.access(folder, os.W_OK | os.X_OK) and not self.path.exists()

    @property
    def java_option(self) -> str:
        """What makes the JVM read the archive, or prepare to write it; "" for neither."""
        if self._is_due:
            return "-XX:+RecordDynamicDumpInfo"
        is_usable = os.access(self.path, os.R_OK) and self.path.stat().st_size
        return f'"-XX:SharedArchiveFile={self.path}"' if is_usable else ""

    def give_up(self) -> None:
        """Leave an empty archive, so that later commands do without."""
        self._is_due = False
        with suppress(OSError):
            self.path.unlink(missing_ok=True)  # Never truncated: a running JVM may have it mapped.
            self.path.touch()

    def write_if_due(self, gateway: Any) -> None:
        """Save the classes that the gateway's JVM has loaded, in place of any older archive."""
        if not self._is_due:
            return
        unfinished = self.path.with_suffix(f".{os.getpid()}")
        try:
            _run_command(gateway, "vmCds", "dynamic_dump", f'"{unfinished}"')
            unfinished.replace(self.path)
        except Exception:  # Such as a Java before 17, or a full disk. The command's work is done.
            if not self.path.exists():  # Otherwise another command was quicker.
                self.give_up()
        with suppress(OSError):  # Also what an interrupted command left unfinished.
            for other in set(self.path.parent.glob(f"{_PREFIX}*")) - {self.path}:
                other.unlink()


def _run_command(gateway: Any, command: str, *arguments: str) -> None:
    java = gateway.jvm

    def array(kind: Any, *items: Any) -> Any:
        made = gateway.new_array(kind, len(items))
        for at, item in enumerate(items):
            made[at] = item
        return made

    # py4j sees no methods on the server's own class, which is not public.
    methods = java.Class.forName("javax.management.MBeanServerConnection").getMethods()
    [invoke] = [method for method in methods if method.getName() == "invoke"]
    values = array(java.Object, array(java.String, *arguments))
    types = array(java.String, "[Ljava.lang.String;")
    call = array(java.Object, java.javax.management.ObjectName(_COMMANDS), command, values, types)
    invoke.invoke(java.java.lang.management.ManagementFactory.getPlatformMBeanServer(), call)
