"""Seeded random loops whose offsets and sizes move, and a check against NumPy.

Every value is a small whole number, so the results are exact in any order.
"""

import random

import dpnp
import numpy as np

import syclprims as sp

# Each has i + 1 elements, for i up to n - 2. They meet, part and overlap as i moves.
_GROWING = """A[i,:i+1] A[:i+1,i] A[i+1,:i+1] A[k,1:i+2] B[n-2-i,:i+1] B[:i+1,k] x[:i+1] x[1:i+2]
x[i::-1] y[n-i-1:] y[:i+1] z[:2*i+2:2] z[i:2*i+1] z[k:k+i+1]"""
_MOVING = "A[i] A[k] A[:,i] A[n-1-i] B[i] B[i+1,::-1] B[:,k] x y z[i:i+n] z[k:k+n] z[::2]"
_BOXES = "A[:i+1,:n-i] A[n-i-1:,i:] B[:i+1,i:] B.T[:i+1,:n-i] A[:i+1,k,None] y[i:]"
_ELEMENTS = "A[i,k] A[k,i] B[i,i] x[i] y[k] z[i+k]"


class Loop:
    def __init__(self, seed, side=None):
        self._random = pick = random.Random(seed)
        self.side = side or pick.choice([9, 20, 33, 70])
        dtype, numbers = pick.choice(["f4", "f4", "i4", "i8"]), np.random.default_rng(seed)
        shapes = [(self.side,) * 2] * 2 + [self.side, self.side, 2 * self.side]
        self.inputs = [numbers.integers(0, 5, shape).astype(dtype) for shape in shapes]
        body = "".join(f"    {self._line()}\n" for _ in range(pick.randint(1, 4)))
        k = pick.choice(["3", "i // 2", "n - 2 - i", "i * 7 % (n - 1)"])
        self.source = f"def turn(xp, i, A, B, x, y, z):\n    n = len(x)\n    k = {k}\n{body}"
        exec(self.source, scope := {})
        self.turn = scope["turn"]

    def _line(self):
        pick = self._random.choice
        views = pick([_GROWING, _GROWING, _MOVING, _BOXES, _ELEMENTS]).split()
        target = pick(views[:4] if views == _BOXES.split() else views)
        a, b, element = pick(views), pick(views), pick(_ELEMENTS.split())
        forms = [
            f"{target} = {a}",
            f"{target} = ({a} * 2 + {b} - i) % 5",
            f"{target} += {a}; {target} %= 5",
            f"{target} = xp.where({a} > 1, {b}, {element})",
            f"{element} = ({a} * {b}).sum() % 5",
            f"{target} = {a}.max() - {b} % 2",
            f"t = {a} + {b}; {target} = (t - t.min()) % 5",
        ]
        if views == _BOXES.split():
            forms += [f"x[:i+1] = ({target} * {a}).sum(1) % 5", f"y[i:] = {target}.max(0)"]
        else:
            forms += [f"t = {target}[None] + 0; t[t > 2] = 1; {element} = t.sum() % 5"]
        return pick(forms)

    def whole(self, xp, *arrays):
        for i in range(self.side - 1):
            self.turn(xp, i, *arrays)

    def check(self):
        """Fused as one call, twice, and then a turn at a time."""
        wanted = [each.copy() for each in self.inputs]
        self.whole(np, *wanted)
        whole, turn = sp.fuse(self.whole, strict=True), sp.fuse(self.turn, strict=True)

        def in_turns(xp, *arrays):
            for i in range(self.side - 1):
                turn(xp, i, *arrays)

        for function in (whole, whole, in_turns):
            function(dpnp, *(arrays := [*map(dpnp.asarray, self.inputs)]))
            for got, want in zip(arrays, wanted, strict=True):
                np.testing.assert_array_equal(got.asnumpy(), want, self.source)
