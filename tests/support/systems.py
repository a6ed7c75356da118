"""Marks for what only one system has."""

import sys

import pytest

IS_WINDOWS = sys.platform == "win32"


def needs_linux(feature):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"Windows has no {feature}")


needs_long_double = needs_linux("long double wider than float64, to work out right values in")


def needs_windows(feature):
    return pytest.mark.skipif(not IS_WINDOWS, reason=f"only Windows has {feature}")
