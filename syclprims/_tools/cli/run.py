"""Run a whole script under fuse, as `python script.py` would run it."""

import argparse
import builtins
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import SourceFileLoader
from threading import get_ident
from types import ModuleType, TracebackType
from typing import Any, TextIO

from syclprims._runtime.imports import after_import
from syclprims._runtime.systems import system

_BAD_USAGE = 2
_STDERR = 2
# lines.py has it too, but would load NumPy before the script does.
_OUR_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--profile] [--trace FILE] script [argument ...]"
    parser.add_argument(
        "--profile", action="store_true", help="print the time of each line to standard error"
    )
    parser.add_argument("--trace", metavar="FILE", help="also save a trace that Perfetto opens")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="its path, and its arguments")


def run(arguments: argparse.Namespace) -> int:
    """What the script raises goes on to the interpreter, which knows the exit status for it."""
    argv = arguments.script[arguments.script[:1] == ["--"] :]
    try:
        path, source = _script_of(argv, arguments)
    except (OSError, ValueError) as error:
        print(f"syclprims run: error: {error}", file=sys.stderr)
        return _BAD_USAGE
    sys.argv, folder = argv, None
    if not sys.flags.safe_path:
        sys.path[0] = folder = os.path.dirname(os.path.realpath(path))
        _unload(_standard_names_in(folder))
    script = sys.modules["__main__"] = ModuleType("__main__")
    vars(script).update(__builtins__=builtins, __cached__=None, __file__=path)
    script.__loader__, script.__annotations__ = SourceFileLoader("__main__", path), {}
    try:
        trace = arguments.trace and os.path.abspath(arguments.trace)
        with _Fusing(folder, arguments.profile, trace):
            exec(compile(source, path, "exec", dont_inherit=True), vars(script))
    except BaseException:
        _hide_our_frames()
        raise
    return 0


def _script_of(argv: list[str], arguments: argparse.Namespace) -> tuple[str, bytes]:
    """Its path and its source."""
    if not argv:
        raise ValueError("name a script to run")
    if arguments.device:
        raise ValueError("a script chooses its own device; set ONEAPI_DEVICE_SELECTOR to limit it")
    name = os.path.join(argv[0], "__main__.py") if os.path.isdir(argv[0]) else argv[0]
    try:
        with open(name, "rb") as file:
            source = file.read()
    except OSError as error:
        raise OSError(f"can't open the script {name!r}: {error.strerror}") from None
    if arguments.trace:
        open(arguments.trace, "ab").close()  # so that a long run doesn't end in this error
    return system.script_path(name), source


def _standard_names_in(folder: str) -> set[str]:
    """Those of the script's own modules that hide one of Python's, such as a `signal.py`."""
    names = {name.removesuffix(".py") for name in os.listdir(folder)} & sys.stdlib_module_names
    files = {x: (f"{folder}/{x}.py", f"{folder}/{x}/__init__.py") for x in names}
    return {x for x in names - {*sys.builtin_module_names} if any(map(os.path.isfile, files[x]))}


def _unload(packages: set[str]) -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def _for_our_imports(folder: str | None) -> Iterator[None]:
    """They get Python's own modules, and no collection, which would take a tenth of their time."""
    hidden = _standard_names_in(folder) if folder else set()
    path, the_scripts, was_collecting = sys.path, _unload(hidden), gc.isenabled()
    try:
        gc.disable()
        sys.path = [each for each in path if each != folder or not hidden]
        yield
    finally:
        _unload(hidden)
        sys.path = path
        sys.modules.update(the_scripts)
        if was_collecting:
            gc.enable()


class _StandardError:
    """The one that the command began with. The script may close or replace Python's stream."""

    def __init__(self, stream: TextIO) -> None:
        self._encoding, self._errors = stream.encoding, stream.errors
        self._file = os.fstat(_STDERR)

    def write(self, text: str) -> None:
        """It is dropped if the descriptor is now another file's, which may hold data."""
        with suppress(OSError), system.surviving_broken_pipes():
            if os.path.samestat(os.fstat(_STDERR), self._file):
                with open(
                    _STDERR, "w", encoding=self._encoding, errors=self._errors, closefd=False
                ) as stream:
                    stream.write(text)


class _Fusing(ExitStack):
    """It starts once the script has imported dpnp, as that may set the environment first."""

    def __init__(self, folder: str | None, prints_profile: bool, trace: str | None) -> None:
        super().__init__()
        self._is_profiled, self._trace = prints_profile or bool(trace), trace
        self._folder = folder
        self._report: Any = None
        self._waiting = [(os.getpid(), get_ident())]
        self._process = os.getpid()
        if self._is_profiled:
            self.callback(self._show_report, _StandardError(sys.stderr) if sys.stderr else None)
        self.callback(self._waiting.clear)
        after_import("dpnp", self._start)
        # Our own functions would import dpnp from within modules that fusing needs.
        after_import("syclprims._public", self._start)

    def _start(self) -> None:
        if (os.getpid(), get_ident()) not in self._waiting:
            return
        self._waiting.clear()
        with _for_our_imports(self._folder):
            from syclprims._dpnp.top_level import fusing

            self.enter_context(fusing(keeps_results=False))
            if self._is_profiled:
                from syclprims._tools.profiler.profile import profile

                self._report = self.enter_context(profile())

    def _show_report(self, stderr: _StandardError | None) -> None:
        if os.getpid() != self._process:
            return
        for name in ("stdout", "stderr"):
            with suppress(Exception):  # it is whatever the script made it
                getattr(sys, name).flush()
        if stderr:
            report = self._report or "There is no profile: dpnp wasn't imported."
            stderr.write(f"{report}\n")
        if self._report and self._trace:
            self._report.save(self._trace)


def _hide_our_frames() -> None:
    """From the traceback that the interpreter is about to show, through the script's own hook."""
    show = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        chain: list[BaseException] = [error]
        for each in chain:  # it grows
            each.__traceback__ = _as_in_plain_python(each.__traceback__, each is error)
            members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
            earlier = filter(None, (each.__cause__, each.__context__, *members))
            chain += [x for x in earlier if not any(x is known for known in chain)]
        sys.excepthook = show
        show(kind, error, error.__traceback__)

    sys.excepthook = hook


def _as_in_plain_python(entry: TracebackType | None, has_our_start: bool) -> TracebackType | None:
    """Our frames stay only at its end, where they are what raised."""
    entries = []
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    files = [each.tb_frame.f_code.co_filename for each in entries]
    start = files.index(__file__) + 1 if has_our_start and __file__ in files else 0
    last_foreign = max(
        [k for k, file in enumerate(files) if not file.startswith(_OUR_FOLDER)], default=0
    )
    for k in reversed(range(start, len(entries))):
        if k > last_foreign or not files[k].startswith(_OUR_FOLDER):
            old = entries[k]
            entry = TracebackType(entry, old.tb_frame, old.tb_lasti, old.tb_lineno)
    return entry
