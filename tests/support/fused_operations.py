"""Our own operations between elementwise steps, for the tests of what they become under `fuse`."""

import numpy as np

import syclprims as sp

LEAKY = sp.ElementwiseKernel("T x, T slope", "T y", "y = x < 0 ? x * slope : x")
TOTAL = sp.ReductionKernel("T x", "T y", "x", "a + b", "y += a", "0")
SAXPY = sp.Kernel("""kernel void saxpy(global const float *x, global float *y, float a) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}""")


def inputs(rows=40, columns=52):
    """Two matrices, and indices into their rows of which some are out of bounds."""
    random = np.random.default_rng(rows)
    x, y = random.uniform(-2, 2, (2, rows, columns)).astype("f4")
    return x, y, random.integers(-rows, rows + 9, (rows, 3))


ONE_LAUNCH = {
    "layer_norm": lambda x, y, ids: sp.layer_norm(x * 2 + y, y[0], y[1]) * 3 + x,
    "a norm and its input": lambda x, y, ids: (h := x + y, sp.rms_norm(h, y[0]) - 1),
    "softmax of columns": lambda x, y, ids: sp.softmax(x * 2, 0) + y,
    "log_softmax": lambda x, y, ids: -sp.log_softmax(x - y),
    "var": lambda x, y, ids: sp.var(x * y, 1, ddof=1) + y[:, 0],
    "std of columns": lambda x, y, ids: sp.std(x + 1, 0) * y[3],
    "standardised rows": lambda x, y, ids: (
        (x - sp.mean(x, 1, keepdims=True)) / sp.std(x * 2, 1, keepdims=True)
    ),
    "unit rows": lambda x, y, ids: y / sp.contract(x + 3, "l2", 1, keepdims=True),
    "log_sum_exp": lambda x, y, ids: sp.contract(x * 2, "log_sum_exp", 1) * 2 - y[:, 1],
    "log_sum_exp of rows": lambda x, y, ids: (
        x - sp.contract(x * 2, "log_sum_exp", 1, keepdims=True)
    ),
    "argmax": lambda x, y, ids: sp.argmax(x * y, 1) + ids[:, 0],
    "a filling gather": lambda x, y, ids: sp.gather(x * y, ids + 1, mode="fill", fill_value=7) + 1,
    "gather_nd": lambda x, y, ids: sp.gather_nd(x + 1, ids[:, :2], mode="wrap") * y[:, 0],
    "a flat gather": lambda x, y, ids: sp.gather(x[:, 1:].T, ids * 9, None, mode="clip") * 2,
    "a scan of rows": lambda x, y, ids: sp.cumsum(x * y, 1) / 3 + y,
    "a scan of columns": lambda x, y, ids: sp.cumsum(abs(x), 0) - y[0],
    "a bag": lambda x, y, ids: (
        sp.gather_reduce(x * 2 + 1, ids - 1, weights=y[:, :3] * 2, mode="fill") + y
    ),
    "ragged bags": lambda x, y, ids: (
        sp.gather_reduce(-x, ids[:, 0], ids[:4, 1], reduce="max", mode="clip", padding_index=1)
        * y[:4]
    ),
    "tile": lambda x, y, ids: sp.tile(x * 2, (2, 3)) + 1,
    "permute": lambda x, y, ids: sp.permute(x + y) * 2,
}
