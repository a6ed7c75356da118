"""explain plans for the copies that a call makes of inputs that `out` overlaps."""

import numpy as np
import pytest
from support.fusing import noting
from support.views import put

import syclprims as sp

SQUARE = sp.ElementwiseKernel("T x", "T y", "y = x * x")
# The operation, its arguments and its `out` for a square array, and then the result.
CASES = {
    "cumsum": (sp.cumsum, lambda x: ((x.T, 1), x.T), lambda x: x.T.cumsum(1)),
    "sum": (sp.sum, lambda x: ((x.T, 1), x[0]), lambda x: x.T.sum(1)),
    "permute": (sp.permute, lambda x: ((x.T,), x), lambda x: x),
    "map": (SQUARE, lambda x: ((x.T,), x), lambda x: x.T**2),
    "map in place": (SQUARE, lambda x: ((x.T,), x.T), lambda x: x.T**2),
}


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.always] * (x == "cumsum")) for x in CASES]
)
def test_the_kernels_that_explain_lists_are_those_that_serve(name):
    operation, arguments_for, reference = CASES[name]
    random = np.random.default_rng(list(name.encode()))
    args, out = arguments_for(put(random.random((40, 40), "f4")))
    with noting("submit") as launched:
        why = sp.explain(operation, *args, out=out)
    assert not launched
    for kernel in why.rejected:
        with pytest.raises(ValueError, match="can't serve"):
            operation(*args, out=out, kernel=kernel)
    for kernel in why.candidates:
        args, out = arguments_for(put(values := random.random((40, 40), "f4")))
        operation(*args, out=out, kernel=kernel)
        np.testing.assert_allclose(out.asnumpy(), reference(values), rtol=1e-5, err_msg=kernel)
