"""With a snippet in C++, the whole program is C++. So our own kernels must be valid there too."""

import dpnp
import pytest
from support.intel_gpus import INTEL_GPUS

import syclprims as sp
from syclprims._dispatch.calls import Planner
from syclprims._ir.reducers import MODES
from syclprims._runtime.compiler.cache import spirv_of
from syclprims.selector import Choice, candidates_for

pytestmark = [pytest.mark.slow, pytest.mark.once]

STRUCT = {"reduce_type": "pair", "preamble": "struct pair { T x; long n; };"}
KERNELS = {
    **{mode: ("T{x}", mode, None, None, {}) for mode in MODES},
    "a + b": ("T{x}", "a + b", "y = a", "0", {}),
    "max(a, b)": ("T{x}", "max(a, b)", "y += a", "-INFINITY", {}),
    "a vector": ("float2{float(x), 1}", "a + b", "y += a.x", "0", {"reduce_type": "float2"}),
    "a struct": ("pair{x, 1}", "pair{a.x + b.x, a.n + b.n}", "y += a.x", "pair{}", STRUCT),
}
OTHER_DTYPES = {"sum": ["i2", "c8"], "var": ["i2", "c8"], "argmax": ["i2"], "a + b": ["c8"]}
LAYOUTS = [((70, 21), 0), ((400, 3), 1), ((300_001,), 0)]


def _programs(call):
    planner = Planner(call)
    for caps in (planner.queue.caps, INTEL_GPUS["pvc"]):
        for name in candidates_for(planner.job(caps).work, caps).able:
            for launch in planner.select(Choice(name, {}), caps).plan.launches:
                yield launch.program


def _require_cpp(programs):
    assert programs
    for program in programs:
        assert "CLC++" in program.options
        assert spirv_of(INTEL_GPUS["pvc"], program)


@pytest.mark.parametrize("name", KERNELS)
def test_reductions(name):
    *snippets, keywords = KERNELS[name]
    kernel, programs = sp.ReductionKernel("T x", "T y", *snippets, **keywords), set()
    for dtype in ["f4", *OTHER_DTYPES.get(name, [])]:
        for shape, axis in LAYOUTS:
            x = dpnp.empty(shape, dtype=dtype)
            out = dpnp.empty(sp.sum(x, axis).shape, dtype=dtype)
            programs.update(_programs(kernel._describe(x, out, axis=axis)))
    _require_cpp(programs)


@pytest.mark.parametrize("dtype", ["f4", "u1", "c8"])
def test_maps(dtype):
    kernel, x = sp.ElementwiseKernel("T x", "T y", "y = T{x}"), dpnp.empty((512, 768), dtype=dtype)
    views = [x, x.T, x[:, ::2], x[1:, 3:6], dpnp.broadcast_to(x[0], x.shape)]
    _require_cpp({program for view in views for program in _programs(kernel._describe(view))})
