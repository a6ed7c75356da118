"""Compiles users' source in a child process: some text crashes the front end, and some a driver.

One child serves call after call, as starting it costs more than most compiles. It is stopped when
idle, and replaced when it dies or grows: a driver frees none of what a build takes.
"""

import atexit
import os
import resource
import select
import signal
import subprocess
import sys
import tempfile
import threading
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from syclprims._errors import BuildError
from syclprims._runtime.compiler import frontend

TIME_LIMIT_SECONDS = 300
_IDLE_SECONDS = 30
_LOG_BYTES = 4000
_MOST_RESIDENT_BYTES = 768 << 20


def to_spirv(source: str, options: str, *, fp64: bool, fp16: bool) -> bytes:
    """`frontend.to_spirv`, but a crash is a `BuildError`."""
    spirv: bytes = _request("to_spirv", source, options, fp64=fp64, fp16=fp16)[0]
    return spirv


def driver_error(device_filter: str, code: str | bytes, options: str) -> str | None:
    """None if the device's driver builds the source or SPIR-V, and otherwise all that it says."""
    log, printed = _request("driver_log", device_filter, code, options)
    return None if log is None else log or printed


def cpu_binary(device_filter: str, source: str, options: str) -> bytes:
    """`cpu_binaries.binary_of`, but a crash is a `BuildError`."""
    binary: bytes = _request("cpu_binary", device_filter, source, options)[0]
    return binary


class _Child:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as m; m.serve({theirs.fileno()})"],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # Ctrl-C is for the parent
            )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self._process.pid}/statm").read_text().split()[1]
        return int(pages) * resource.getpagesize()

    def ask(self, request: object) -> tuple[Any, str]:
        """The answer, and what the child printed meanwhile."""
        self._output.truncate(0)
        try:
            self.connection.send(request)
            return self.connection.recv(), self._printed()
        except (EOFError, OSError):
            status = self._process.wait()
        if status == -signal.SIGALRM:
            raise BuildError(f"the compiler was stopped after {TIME_LIMIT_SECONDS} seconds")
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise BuildError(
            f"the compiler crashed on this source ({cause}); the usual cause is something that "
            "SPIR-V can't express, such as inline assembly or one of clang's __builtin functions",
            self._printed().partition("PLEASE submit a bug report")[0],  # a stack dump follows
        )

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self.connection.close()
        self._output.close()

    def _printed(self) -> str:
        return os.pread(self._output.fileno(), _LOG_BYTES, 0).decode(errors="replace")


_child: _Child | None = None
_idle_timer: threading.Timer | None = None
_lock = threading.RLock()


def _request(job: str, *args: object, **kwargs: object) -> tuple[Any, str]:
    global _child, _idle_timer
    with _lock:
        if _idle_timer:
            _idle_timer.cancel()
        if not (_child and _child.is_alive() and _child.resident_bytes() < _MOST_RESIDENT_BYTES):
            stop()
            _child = _Child()
        try:
            answer, printed = _child.ask((job, args, kwargs, TIME_LIMIT_SECONDS))
        except BaseException:  # after Ctrl-C too, or the next call would get this one's answer
            stop()
            raise
        if threading.main_thread().is_alive():  # no thread may start while the interpreter exits
            _idle_timer = threading.Timer(_IDLE_SECONDS, stop)
            _idle_timer.daemon = True
            _idle_timer.start()
    if isinstance(answer, BuildError):
        raise answer
    return answer, printed


def stop() -> None:
    global _child
    with _lock:
        if _child:
            _child.stop()
        _child = None


@atexit.register
def _stop_at_exit() -> None:
    if _lock.acquire(blocking=False):  # if not, the child ends when it finds us gone
        stop()
        _lock.release()


def _disown_child() -> None:
    global _child, _idle_timer, _lock
    if _child:
        _child.connection.close()
    _child, _idle_timer, _lock = None, None, threading.RLock()


os.register_at_fork(after_in_child=_disown_child)


def _job(name: str) -> Any:
    if name == "to_spirv":
        return frontend.to_spirv
    from syclprims._runtime.sycl import trial_builds  # only these jobs pay for importing dpctl

    return getattr(trial_builds, name)


def _exit_with_parent(connection: Connection) -> None:
    poller = select.poll()
    poller.register(connection, select.POLLHUP)
    poller.poll()
    os._exit(0)


def serve(descriptor: int) -> None:
    """The child's main loop."""
    connection = Connection(descriptor)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.Thread(target=_exit_with_parent, args=[connection], daemon=True).start()
    while True:
        try:
            job, args, kwargs, seconds = connection.recv()
        except EOFError:
            return
        signal.alarm(seconds)  # its default action ends the process, and with it a stuck compile
        try:
            answer = _job(job)(*args, **kwargs)
        except BuildError as error:
            answer = error
        signal.alarm(0)
        connection.send(answer)
