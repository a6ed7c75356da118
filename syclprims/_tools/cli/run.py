"""Run a whole script under fuse, as `python script.py` would run it."""

import argparse
import builtins
import gc
import os
import sys
from contextlib import ExitStack
from importlib.machinery import SourceFileLoader
from threading import get_ident
from types import ModuleType, TracebackType
from typing import Any

from syclprims._runtime.imports import after_import

_BAD_USAGE = 2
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
        source = _source_of(argv, arguments)
    except (OSError, ValueError) as error:
        print(f"syclprims run: error: {error}", file=sys.stderr)
        return _BAD_USAGE
    path = os.path.join(os.getcwd(), argv[0])
    sys.argv = argv
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    script = sys.modules["__main__"] = ModuleType("__main__")
    vars(script).update(__builtins__=builtins, __cached__=None, __file__=path)
    script.__loader__, script.__annotations__ = SourceFileLoader("__main__", path), {}
    try:
        with _Fusing(arguments.profile, arguments.trace and os.path.abspath(arguments.trace)):
            exec(compile(source, path, "exec", dont_inherit=True), vars(script))
    except BaseException:
        _hide_our_frames()
        raise
    return 0


def _source_of(argv: list[str], arguments: argparse.Namespace) -> bytes:
    if not argv:
        raise ValueError("name a script to run")
    if arguments.device:
        raise ValueError("a script chooses its own device; set ONEAPI_DEVICE_SELECTOR to limit it")
    try:
        with open(argv[0], "rb") as file:
            source = file.read()
    except OSError as error:
        raise OSError(f"can't open the script {argv[0]!r}: {error.strerror}") from None
    if arguments.trace:
        open(arguments.trace, "ab").close()  # so that a long run doesn't end in this error
    return source


class _Fusing(ExitStack):
    """It starts once the script has imported dpnp, as that may set the environment first."""

    def __init__(self, prints_profile: bool, trace: str | None) -> None:
        super().__init__()
        self._is_profiled, self._trace = prints_profile or bool(trace), trace
        self._report: Any = None
        self._waiting = [(os.getpid(), get_ident())]
        self._process = os.getpid()
        if self._is_profiled:
            self.callback(self._show_report)
        self.callback(self._waiting.clear)
        after_import("dpnp", self._start)
        # Our own functions would import dpnp from within modules that fusing needs.
        after_import("syclprims._public", self._start)

    def _start(self) -> None:
        if (os.getpid(), get_ident()) not in self._waiting:
            return
        self._waiting.clear()
        was_collecting = gc.isenabled()
        try:
            gc.disable()  # it would take a tenth of the time of these imports
            from syclprims._dpnp.top_level import fusing
        finally:
            if was_collecting:
                gc.enable()
        self.enter_context(fusing(keeps_results=False))
        if self._is_profiled:
            from syclprims._tools.profiler.profile import profile

            self._report = self.enter_context(profile())

    def _show_report(self) -> None:
        if os.getpid() != self._process:
            return
        sys.stdout.flush()
        print(self._report or "There is no profile: dpnp wasn't imported.", file=sys.stderr)
        if self._report and self._trace:
            self._report.save(self._trace)


def _hide_our_frames() -> None:
    """From the traceback that the interpreter is about to show, through the script's own hook."""
    show = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        chain: list[BaseException] = [error]
        for each in chain:  # it grows
            each.__traceback__ = _as_in_plain_python(each.__traceback__, each is error)
            earlier = filter(None, (each.__cause__, each.__context__))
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
