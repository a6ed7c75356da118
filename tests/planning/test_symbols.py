"""A trace gives what its function would, or nothing."""

import math
import struct

import pytest

from syclprims._ir import loops, symbols
from syclprims._ir.symbols import Trace
from syclprims._ir.views import View

FUNCTIONS = {
    "arithmetic": lambda a, b: (a + b, 3 - a, a * b * 1, a // b, 7 % b, -a, a << 2, a >> 1, a & b),
    "a branch": lambda a, b: a * 2 if a < b else b - 9 if a > 2 * b else a / b,
    "built-ins": lambda a, b: [min(a, b), abs(a - 7), *sorted([a, b, 6]), *divmod(a, b)],
    "a test of truth": lambda a, b: a % b or b,
    "a real int": lambda a, b: (sum(range(a)) + b, math.isqrt(a), f"{a}", "x" * a),
    "a float": lambda a, b: math.sqrt(a) + b,
    "a cached function": lambda a, b: (*loops.division_by(a, 32), loops.ceil_power_of_two(b)),
    "bytes": lambda a, b: b"x" + symbols.pack("qq", a, b * 2) + struct.pack("q", b),
    "views": lambda a, b: View(0, None, (a, b), (b, 1)).reshaped((a * b,)),
    "equal views": lambda a, b: View(0, None, (a,), (1,)) == View(0, None, (b,), (1,)),
}
POINTS = [(a, b) for a in range(2, 14) for b in range(2, 14)]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_is_right_wherever_its_guards_hold(name):
    function, hits = FUNCTIONS[name], 0
    for point in POINTS[::7]:
        trace = Trace(point)
        template = trace.function((function(*trace.inputs),))
        assert template(*point) == (function(*point),)
        found = {each: template(*each) for each in POINTS}
        assert all(value in (None, (function(*each),)) for each, value in found.items())
        hits += sum(value is not None for value in found.values()) - 1
    assert hits > 50


def test_a_symbol_is_of_no_use_after_its_trace():
    (symbol,) = (trace := Trace([5])).inputs
    trace.function(())
    with pytest.raises(TypeError, match="outlived"):
        range(symbol)
    with pytest.raises(TypeError, match="another trace"):
        Trace([6]).inputs[0] + symbol
