"""What `fuse` generates for the benchmark's programs, on Intel's real compiler and driver."""

import re
from functools import partial

import dpnp
import numpy as np
import pytest
from intel_stack.assembly import compile_for
from intel_stack.driver import TESTS, output_of
from programs import PROGRAMS, inputs_of
from recorder import recorded
from support.fused_operations import ONE_LAUNCH, inputs
from support.fusing import launches_of
from support.intel_gpus import INTEL_GPUS

from syclprims._ir.bytecode import Instruction
from syclprims._ir.statements import Kind, Op
from syclprims._variants.interpreter import interpreter_for, with_families


@pytest.mark.parametrize("device", ["tgllp", "dg2", "bmg", "pvc"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_no_kernel_spills(name, device):
    caps = INTEL_GPUS[device]
    arrays = [
        dpnp.empty(each.shape, dtype=each.dtype.replace("f8", "f8" if caps.fp64 else "f4"))
        for each in inputs_of(name, 0, 16_000_000)
    ]
    require_no_spills(recorded(partial(PROGRAMS[name].function, dpnp), arrays), device)


@pytest.mark.parametrize("device", ["tgllp", "bmg"])
@pytest.mark.parametrize("name", ONE_LAUNCH)
def test_no_fused_operation_spills(name, device):
    require_no_spills(recorded(ONE_LAUNCH[name], [*map(dpnp.asarray, inputs(2000, 768))]), device)


@pytest.mark.parametrize("device", INTEL_GPUS)
def test_the_interpreter_builds_with_every_family_and_does_not_spill(device):
    caps = INTEL_GPUS[device]
    for dtype in map(np.dtype, ["f4", *["f8"] * caps.fp64]):
        ops = [Op(Kind.MAP, name, (dtype,)) for name in ("negative", "sin")]
        common, both = ([Instruction(op, dtype, (dtype,)) for op in ops[:n]] for n in (1, 2))
        sources = [interpreter_for(with_families(x), caps).program.source for x in (common, both)]
        assert next(compile_for(device, source).scratch_bytes for source in sources) == 0


def require_no_spills(recording, device):
    programs = {launch.program for launch in launches_of(recording, INTEL_GPUS[device])}
    spills = [(each.entry, compile_for(device, each.source).scratch_bytes) for each in programs]
    assert spills
    assert not [spill for spill in spills if spill[1]]


def _assembly_of(function, dtype, device):
    recording = recorded(function, [dpnp.empty(100_000, dtype=dtype)])
    sources = {launch.program.source for launch in launches_of(recording, INTEL_GPUS[device])}
    return "".join(compile_for(device, source).text for source in sources)


@pytest.mark.parametrize("device", ["dg2", "bmg"])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4"])
@pytest.mark.parametrize("function", [dpnp.abs, dpnp.negative], ids=str)
def test_an_integer_wraps_before_it_is_widened(function, dtype, device):
    """A modifier on the source of an instruction is applied at the width of its result."""
    assembly = _assembly_of(lambda x: function(x).astype("f4"), dtype, device)
    conversions = re.findall(r"mov .*:f +(\S+):u?[bwd] ", assembly)
    assert conversions
    assert not [source for source in conversions if source.startswith(("(abs)", "-"))]
    narrow = re.findall(r"mov .*:u?d +(\S+):u?[bw] ", assembly)
    assert not [source for source in narrow if source.startswith("(abs)")]


@pytest.mark.parametrize("device", ["dg2", "bmg"])
def test_a_mean_corrects_its_quotient(device):
    """The division is a product with a reciprocal, which an fma's residual then mends."""
    count = [
        len(re.findall(r"^ +mad .*:f", _assembly_of(function, "f4", device), re.MULTILINE))
        for function in (dpnp.mean, lambda x: x.sum() / x.size)
    ]
    assert count[0] > count[1]


LAUNCH = f"""
import sys; sys.path.append("{TESTS.parent / "benchmarks"}")
import syclprims as sp, dpnp
from programs import PROGRAMS, inputs_of
for name in ("black_scholes", "gray_scott", "n_body", "cross_entropy"):
    arrays = [dpnp.empty(x.shape, dtype=x.dtype) for x in inputs_of(name, 0, 1_000_000)]
    function = sp.fuse(PROGRAMS[name].function, strict=True)
    print(*[entry for entry, _, _ in sp.explain(function, dpnp, *arrays).launches])
"""


@pytest.mark.parametrize(
    "backend", [pytest.param("level_zero", marks=pytest.mark.always), "opencl"]
)
def test_fused_programs_launch(backend):
    launched = set(output_of("dg2", "-c", LAUNCH, backend=backend).split())
    assert launched >= {"map_packs_gpu", "reduce_rows_gpu", "rowwise_held_gpu"}
