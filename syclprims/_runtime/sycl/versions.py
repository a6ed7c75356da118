"""Importing this refuses any release of dpctl or dpnp but those whose private names we know."""

import importlib
import re

SUPPORTED = {"dpctl": ("0.22.1", "0.23"), "dpnp": ("0.20", "0.21")}
"""For each, the first release that serves and the first that doesn't, as in pyproject.toml."""


def _numbers(version: str) -> list[int]:
    """Without a suffix such as `dev0`, so that a preview counts as the release that it leads to."""
    return [int(number) for number in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]


def _require_supported(name: str, least: str, too_new: str) -> None:
    version = importlib.import_module(name).__version__
    if not _numbers(least) <= _numbers(version) < _numbers(too_new):
        raise ImportError(
            f"{name} is {version}; this release of syclprims relies on its internals, and needs "
            f'`pip install "{name}>={least},<{too_new}"`',
            name=name,
        )


for _name, _range in SUPPORTED.items():
    _require_supported(_name, *_range)
