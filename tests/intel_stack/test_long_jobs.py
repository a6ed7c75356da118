"""Jobs of minutes go to Intel's real driver as many short launches, whose kernels don't spill."""

import pytest
from gpu_checks import calls
from intel_stack.assembly import compile_for
from intel_stack.driver import TESTS, output_of
from support.intel_gpus import INTEL_GPUS
from support.planning import AbsentDevice, spec

LONG = f"""
import sys; sys.path.append("{TESTS.parent / "benchmarks"}")
import syclprims as sp, dpnp
from programs import PROGRAMS
from support.fusing import noting

n, m = 1 << 20, 4_000_000
bodies = [dpnp.empty(shape, dtype="f4") for shape in ((n, 3), (n, 3), n)]
square = dpnp.broadcast_to(dpnp.empty(m, dtype="f4"), (m, m))
for job in (
    lambda: sp.fuse(PROGRAMS["n_body"].function, strict=True)(dpnp, *bodies),
    lambda: sp.contract(square, "sum"),
):
    with noting("submit") as kernels:
        job()
    print(len(kernels))
"""


@pytest.mark.parametrize(
    "backend", [pytest.param("level_zero", marks=pytest.mark.always), "opencl"]
)
def test_an_n_body_and_a_broadcasts_sum_launch_in_pieces_on_iris_xe(backend):
    n_body, contraction = map(int, output_of("tgllp", "-c", LONG, backend=backend).split())
    most_steps = 10**10  # a second's worth of the n-body's
    assert 2**40 / n_body < most_steps
    assert 16e12 / contraction < most_steps


HUGE = spec((10**6, 10**6))


@pytest.mark.parametrize("device", ["tgllp", "bmg"])
@pytest.mark.parametrize(
    "call",
    [calls.reduce(HUGE, "argmax", 1), calls.reduce(HUGE, "sum", 0), calls.saxpy(HUGE, HUGE)],
    ids=["rows", "columns", "map"],
)
def test_no_piece_spills(call, device):
    program = call.planner(AbsentDevice(INTEL_GPUS[device])).select().plan.launches[0].program
    assert "#define IN_PIECES" in program.source
    assert not compile_for(device, program.source).scratch_bytes
