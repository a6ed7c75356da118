"""Compiles users' source in a child process: some text crashes the front end, and some a driver.

One child serves call after call, as starting it costs more than most compiles. It is stopped when
idle, and replaced when it dies or grows: a driver frees none of what a build takes.
"""

import atexit
import functools
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

from syclprims._errors import BuildError
from syclprims._runtime import background
from syclprims._runtime.systems import system

TIME_LIMIT_SECONDS = 300
READY = b"\0ready\n"
"""What the child's answers come after, as Python may have printed something as it started."""

_IDLE_SECONDS = 30
_LOG_BYTES = 4000
_MOST_GROWTH_BYTES = 512 << 20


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


class Reply(NamedTuple):
    """`crash` names one that the child has survived, as it may on Windows."""

    answer: Any
    crash: str | None
    resident_bytes: int


class _Child:
    def __init__(self) -> None:
        self._resident_bytes = self._growth = 0
        self._jobs: set[str] = set()
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", "syclprims._runtime.compiler.server"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            cwd=sys.prefix,  # Windows wouldn't let the program delete its own
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            **system.WITHOUT_CTRL_C,
        )

    def is_usable(self) -> bool:
        return self._process.poll() is None and self._growth < _MOST_GROWTH_BYTES

    def ask(self, request: tuple[Any, ...]) -> tuple[Any, str]:
        """The answer, and what the child printed meanwhile."""
        start = time.monotonic()
        try:
            if not self._jobs:  # it is new
                any(line.endswith(READY) for line in self._process.stdout)
            pickle.dump((*request, TIME_LIMIT_SECONDS), self._process.stdin)
            self._process.stdin.flush()
            answer, cause, resident_bytes = self._reply()
            if request[0] in self._jobs:  # the first of each kind loads libraries
                self._growth += resident_bytes - self._resident_bytes
            self._resident_bytes = resident_bytes
            self._jobs.add(request[0])
            if not cause:
                return answer, self._take_printed()
        except (EOFError, OSError, pickle.UnpicklingError):
            cause = system.crash_of(status := self._process.wait()) or f"exit status {status}"
        if time.monotonic() - start >= TIME_LIMIT_SECONDS:
            raise BuildError(f"the compiler was stopped after {TIME_LIMIT_SECONDS} seconds")
        raise BuildError(
            f"the compiler crashed on this source ({cause}); the usual cause is something that "
            "SPIR-V can't express, such as inline assembly or one of clang's __builtin functions",
            self._take_printed().partition("PLEASE submit a bug report")[0],  # a stack dump follows
        )

    def _reply(self) -> Any:
        while (reply := pickle.load(self._process.stdout)) is None:  # it is still at work
            pass
        return reply

    def close_pipes(self) -> None:
        """A child that is left without them ends."""
        with suppress(OSError):  # a request may be half sent
            self._process.stdin.raw.close()
        self._process.stdout.raw.close()

    def stop(self) -> None:
        self.close_pipes()
        self._process.kill()
        self._process.wait()
        self._output.close()

    def _take_printed(self) -> str:
        """The child shares the file's position, and is idle or dead."""
        self._output.seek(0)
        printed = self._output.read(_LOG_BYTES)
        self._output.truncate(self._output.seek(0))
        return printed.decode(errors="replace")


_child: _Child | None = None
_next_request = threading.Event()
_lock = threading.RLock()


def _request(job: str, *args: object, **kwargs: object) -> tuple[Any, str]:
    global _child, _next_request
    with _lock:
        _next_request.set()
        if not (_child and _child.is_usable()):
            stop()
            _child = _Child()
        try:
            answer, printed = _child.ask((job, args, kwargs))
        except BaseException:  # after Ctrl-C too, or the next call would get this one's answer
            stop()
            raise
        _next_request = threading.Event()
        background.start(functools.partial(_stop_if_idle, _next_request))
    if isinstance(answer, BuildError):
        raise answer
    return answer, printed


def _stop_if_idle(next_request: threading.Event) -> None:
    if not next_request.wait(_IDLE_SECONDS):
        stop()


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
    global _child, _next_request, _lock
    if _child:
        _child.close_pipes()
    _child, _next_request, _lock = None, threading.Event(), threading.RLock()


system.in_forked_child(_disown_child)
