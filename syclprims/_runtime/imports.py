"""Waits for the program to import a module."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _AfterImport:
    """A finder that has what to call once each module has been run."""

    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callable[[], None]]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.callbacks:
            return None
        others = [finder for finder in sys.meta_path if finder is not self]
        spec: Any = next(filter(None, (x.find_spec(name, path, target) for x in others)), None)
        if spec is None:
            return None
        run = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            run(module)
            for callback in self.callbacks.pop(module.__name__, ()):
                callback()

        spec.loader.exec_module = exec_module
        return spec  # type: ignore[no-any-return]


_finder = _AfterImport()


def after_import(name: str, callback: Callable[[], None]) -> None:
    """At once if it is loaded."""
    if sys.modules.get(name):
        callback()
        return
    _finder.callbacks.setdefault(name, []).append(callback)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
