"""Every GPU and general kernel, compiled for Intel's GPUs through our own SPIR-V."""

import functools
from typing import NamedTuple

import numpy as np
import pytest
from gpu_checks import calls
from intel_stack.assembly import compile_for
from support.effort import sample
from support.intel_gpus import INTEL_GPUS
from support.planning import AbsentDevice

from syclprims._ir.views import View
from syclprims._runtime.compiler import options
from syclprims._variants import VARIANTS
from syclprims.selector import Choice

M = 1 << 20
WIDE = (16,)


class Case(NamedTuple):
    """`loads` and `stores` are what the first launch must stream: bytes for each work-item."""

    call: calls.Call
    loads: tuple[int, ...] = ()
    stores: tuple[int, ...] = ()
    general: bool = False
    double: bool | None = False
    """Whether it needs fp64. None means that it uses fp64 where there is some."""
    large: bool = False


def array(dtype, *shape):
    return View.contiguous(0, np.dtype(dtype), shape)


def stepped(dtype, *shape):
    """A view in which no two axes merge."""
    strides = array(dtype, *(2 * n + 1 for n in shape)).strides
    return array(dtype, *shape)._replace(strides=strides)


TABLE, PICKS = array("f4", 100_000, 128), array("i8", M)
MATRIX, ODD = array("f4", 4096, 8192), array("f4", 4096, 8191)
IMAGES, BAGS = array("f4", 64, 128, 56, 56), array("i8", 16384, 32)
HUGE = array("f4", 1 << 21, 1024)

CASES = {
    "tile rows": Case(calls.tile(MATRIX, (1, 4)), WIDE, WIDE),
    "tile bytes": Case(calls.tile(array("u1", 3, 512, 512), (8, 4, 4)), WIDE, WIDE),
    "broadcast to odd rows": Case(calls.broadcast(array("f4", M, 1), (M, 7)), (), WIDE),
    "broadcast odd bytes": Case(calls.broadcast(array("u1", M, 1), (M, 7)), (), (4,)),
    "permute": Case(calls.permute(IMAGES, (0, 2, 3, 1)), (4,), (4,)),
    "permute complex128": Case(calls.permute(array("c16", 999, 999)), WIDE, WIDE, double=True),
    "permute bytes": Case(calls.permute(array("u1", 4099, 4097))),
    "permute short axes": Case(calls.permute(array("i8", M, 19, 4)), (8,), (8,)),
    "tile odd bytes": Case(calls.tile(array("u1", 9 * M + 1), (3,)), WIDE * 2, WIDE),
    "copy of rank 7": Case(calls.permute(stepped("i2", *[3] * 7), tuple(range(7)))),
    "copy, general": Case(calls.permute(stepped("i8", 9, 9, 9, 9)), general=True),
    "gather rows": Case(calls.gather(TABLE, PICKS), WIDE, WIDE),
    "gather elements, wrap": Case(calls.gather(array("f4", M), PICKS, mode="wrap"), WIDE, WIDE),
    "gather columns": Case(calls.gather(array("f4", 4096, 4096), array("i8", 2048), 1), WIDE, (4,)),
    "gather columns, fill": Case(
        calls.gather(array("f4", 4096, 4096), array("i8", 2048), 1, mode="fill"), WIDE, WIDE
    ),
    "gather odd rows": Case(calls.gather(array("f2", 999, 75), PICKS, mode="fill"), WIDE * 2, WIDE),
    "gather float16 by floats": Case(calls.gather(array("f2", M), array("f4", M), mode="fill")),
    "gather transposed": Case(
        calls.gather(TABLE._replace(strides=(1, 100_000)), PICKS), (4,), (4,)
    ),
    "gather into out": Case(calls.gather(TABLE, array("u8", 99), out=array("f4", 99, 128))),
    "gather_nd": Case(calls.gather_nd(IMAGES, array("i4", 9999, 2), mode="clip"), WIDE, WIDE),
    "sum rows": Case(calls.reduce(MATRIX, "sum", (1,)), WIDE * 4),
    "sum odd rows": Case(calls.reduce(ODD, "sum", (1,)), WIDE * 4),
    "sum columns": Case(calls.reduce(MATRIX, "sum", (0,)), WIDE * 4),
    "sum short rows": Case(calls.reduce(array("f4", M, 3), "sum", (1,)), WIDE * 3, WIDE),
    "var short rows": Case(calls.reduce(array("f2", M, 5), "var", (1,)), WIDE * 5, WIDE),
    "var int32": Case(calls.reduce(array("i4", 4096, 8192), "var", (1,)), WIDE, double=None),
    "sum odd runs of bytes": Case(calls.reduce(array("u1", M, 77), "sum", (1,)), (4,) * 4),
    "sum even runs of bytes": Case(calls.reduce(array("u1", M, 72), "sum", (1,)), (8,)),
    "sum odd columns of bytes": Case(calls.reduce(array("u1", 8191, 4097), "sum", (0,)), (4,) * 4),
    "sum int64 columns": Case(calls.reduce(array("i8", M, 24), "sum", (0,)), WIDE),
    "sum int8": Case(calls.reduce(array("i1", 4096, 8192), "sum", (1,)), WIDE),
    "argmax int8": Case(calls.reduce(array("i1", 4096, 8192), "argmax", (1,)), WIDE),
    "var int64": Case(calls.reduce(array("i8", 4096, 8192), "var", (1,)), WIDE, double=None),
    **{
        f"{mode} complex128": Case(
            calls.reduce(array("c16", 4096, 8192), mode, (1,)), WIDE, double=True
        )
        for mode in ("sum", "prod", "var", "log_sum_exp")
    },
    "sum complex64": Case(calls.reduce(array("c8", 4096, 8192), "sum", (1,)), WIDE),
    "sum float64": Case(calls.reduce(array("f8", 4096, 8192), "sum", (1,)), WIDE, double=True),
    "mean float16": Case(calls.reduce(array("f2", 16384, 2048), "mean", (1,)), WIDE),
    "any": Case(calls.reduce(array("?", 64 * M), "any"), WIDE),
    "max channels": Case(calls.reduce(IMAGES, "max", (1,)), WIDE),
    "max uint8 columns": Case(calls.reduce(array("u1", 4096, 8192), "max", (0,)), WIDE),
    "var batches": Case(calls.reduce(IMAGES, "var", (0, 2, 3)), WIDE),
    "var complex128 columns": Case(
        calls.reduce(array("c16", 512, 8192), "var", (0,)), WIDE, double=True
    ),
    "l2 columns": Case(calls.reduce(MATRIX, "l2", (0,)), WIDE * 4),
    "var float16": Case(calls.reduce(array("f2", 4096, 8191), "var", (1,)), WIDE),
    "log_sum_exp complex64": Case(calls.reduce(array("c8", 999, 8192), "log_sum_exp", (0,)), WIDE),
    "argmax rows": Case(calls.reduce(MATRIX, "argmax", (1,)), WIDE),
    "argmin columns": Case(calls.reduce(MATRIX, "argmin", (0,)), (8,)),
    "log_sum_exp": Case(calls.reduce(MATRIX, "log_sum_exp", (1,)), WIDE),
    "prod, general": Case(calls.reduce(stepped("i4", *[5] * 6), "prod", (0, 2, 4)), general=True),
    "bags": Case(calls.bag(TABLE, BAGS), WIDE, WIDE),
    "ragged float16 bags": Case(
        calls.bag(
            array("f2", M, 64), PICKS, array("i8", 999), weights=array("f2", M), reduce="mean"
        ),
        WIDE,
        WIDE,
    ),
    "one long bag": Case(calls.bag(TABLE, array("i8", 1, 10 * M)), WIDE, WIDE),
    "long ragged bags": Case(calls.bag(TABLE, array("i8", 10 * M), array("i8", 9)), WIDE, WIDE),
    "bags, general": Case(calls.bag(TABLE, BAGS, reduce="max", mode="wrap"), general=True),
    "scatter rows": Case(calls.scatter(TABLE, PICKS, array("f4", M, 128), reduce="sum")),
    "scatter odd rows": Case(
        calls.scatter(array("f2", M, 75), PICKS, array("f2", M, 75), reduce="mean")
    ),
    "scatter elements": Case(calls.scatter(array("f4", 9999), PICKS, array("f4", M), reduce="sum")),
    "scatter to a cache": Case(calls.scatter(TABLE, array("i8", 4), array("f4", 4, 128))),
    "scatter, general": Case(calls.scatter(TABLE, array("i8", 99), array("f4", 128)), general=True),
    "softmax": Case(calls.softmax(array("f4", 4096, 1024)), WIDE, WIDE),
    "softmax of odd float16": Case(calls.softmax(array("f2", 4096, 8191)), WIDE, WIDE),
    "softmax of dense rows": Case(calls.softmax(array("f2", M, 27)), WIDE, WIDE),
    "layer_norm of dense rows": Case(calls.layer_norm(array("f4", M, 26)), WIDE, WIDE),
    "softmax of columns": Case(calls.softmax(IMAGES, 1), (8,), (8,)),
    "softmax, general": Case(calls.softmax(array("f4", 64 * M)), WIDE, general=True),
    "layer_norm": Case(calls.layer_norm(MATRIX, array("f4", 8192), array("f4", 8192)), WIDE, WIDE),
    "layer_norm of columns": Case(calls.layer_norm(IMAGES, axis=1), (8,), (8,)),
    "layer_norm, general": Case(calls.layer_norm(array("f4", 64 * M)), WIDE, general=True),
    "rms_norm of odd rows": Case(calls.rms_norm(ODD), WIDE, WIDE),
    "cumsum": Case(calls.cumsum(array("f4", 64 * M)), WIDE),
    "cumsum of an odd length": Case(calls.cumsum(array("f4", 64 * M + 1)), WIDE),
    "cumsum of columns": Case(calls.cumsum(array("i4", 99, M), 0), (8,)),
    "cumsum, general": Case(calls.cumsum(stepped("f4", 99, 99), 1), general=True),
    "top_k of long rows": Case(calls.top_k(array("f4", 999, 50_000), 8)),
    "top_k": Case(calls.top_k(array("i8", M, 300), 20)),
    "top_k of short rows": Case(calls.top_k(array("f4", M, 16), 4)),
    "top_k, general": Case(calls.top_k(array("f2", 99, 999), 300), general=True),
    "sort of short rows": Case(calls.sort(array("f4", M, 100))),
    "argsort of short rows": Case(calls.argsort(array("f4", 9999, 1000))),
    "argsort of pairs": Case(calls.argsort(array("i8", 200, 9999), 0)),
    "sort of a long row": Case(calls.sort(array("f4", 64 * M))),
    "argsort of a long row": Case(calls.argsort(array("i8", 8 * M))),
    "sort, general": Case(calls.argsort(array("f2", 99, 999)), general=True),
    "median": Case(calls.quantile(array("f4", 64 * M), 0.5)),
    "quantile of short rows": Case(calls.quantile(array("f4", M, 20), 0.3, 1)),
    "counts of a mask": Case(calls.counts(array("?", 64 * M))),
    "selection": Case(
        calls.compaction(array("?", M), array("f4", M), array("i8", 99), out=array("f4", 999))
    ),
    "search": Case(calls.search(array("f4", 999), MATRIX, False)),
    "normal draws": Case(calls.draw(PICKS, "random normal", 1, 0, (M,), np.dtype("f4"), 0, 1)),
    "integer draws": Case(calls.draw(PICKS, "random integer", 1, 0, (M,), np.dtype("i8"), 0, 9)),
    "fused saxpy": Case(calls.saxpy(MATRIX, MATRIX), WIDE * 2, WIDE),
    "fused outputs": Case(calls.numbered_halves(MATRIX), WIDE, (16, 8), double=None),
    "fused distances": Case(
        calls.distances(array("f4", 2048, 1, 32), array("f4", 1, 512, 32), axis=-1), WIDE * 2
    ),
    "fused norm": Case(calls.norm(ODD, axis=1), WIDE * 4),
    "large tile": Case(calls.tile(HUGE, (1, 2)), WIDE, WIDE, large=True),
    "large permute": Case(calls.permute(HUGE), (4,), (4,), large=True),
    "large gather": Case(calls.gather(HUGE, PICKS, mode="wrap"), WIDE, WIDE, large=True),
    "large gather columns": Case(calls.gather(HUGE, array("i4", 512), 1), WIDE, (4,), large=True),
    "large argmax": Case(calls.reduce(HUGE, "argmax"), WIDE, large=True),
    "large sum columns": Case(calls.reduce(HUGE, "sum", (0,)), WIDE, large=True),
    "large bags": Case(calls.bag(HUGE, BAGS), WIDE, WIDE, large=True),
}
RUNS = [
    (name, device)
    for name, case in CASES.items()
    for device, caps in INTEL_GPUS.items()
    if caps.fp64 or not case.double
]
compiled = functools.cache(compile_for)


def planned(case, device):
    planner = case.call.planner(AbsentDevice(INTEL_GPUS[device]))
    selection = planner.select()
    if case.general:
        (kernel,) = (name for name in selection.explanation.candidates if "_general" in name)
        selection = planner.select(Choice(kernel, {}))
    return selection.plan, selection.explanation


@pytest.mark.parametrize(("name", "device"), RUNS)
def test_the_assembly(name, device):
    case = CASES[name]
    plan, explanation = planned(case, device)
    flags = options.for_intel_gpu(options.LARGE_BUFFERS * case.large, level_zero=True)
    assert case.large or "#define INDEX_BITS 32" in explanation.source
    faults = []
    for program in (launch.program for launch in plan.launches):
        streams = (case.loads, case.stores) if program.source == explanation.source else ((), ())
        result = compiled(device, program.source, " ".join(flags))
        found = result.faults(*streams, double=case.double is not False, large_buffers=case.large)
        faults += [f"{program.entry}: {fault}" for fault in found]
    assert not faults, "; ".join(faults)


@pytest.mark.always
@pytest.mark.parametrize("device", INTEL_GPUS)
def test_no_kernel_is_left_out(device):
    seen = {planned(CASES[name], on)[1].kernel for name, on in RUNS if on == device}
    assert seen == {variant.name for variant in VARIANTS if variant.device != "cpu"}


REDUCTIONS = [
    (mode, dtype, axis, device)
    for device, caps in INTEL_GPUS.items()
    for mode in ("sum", "prod", "mean", "max", "argmax", "l2", "var", "log_sum_exp")
    for dtype in ("i1", "u2", "i4", "i8", "f2", "f4", "c8", *("f8", "c16") * caps.fp64)
    for axis in (0, 1)
    if not (dtype[0] == "c" and "max" in mode)
]


@pytest.mark.parametrize(("mode", "dtype", "axis", "device"), sample(REDUCTIONS, 70))
def test_no_reduction_spills(mode, dtype, axis, device):
    plan, _ = planned(Case(calls.reduce(array(dtype, 512, 8192), mode, (axis,))), device)
    spills = [compiled(device, launch.program.source).scratch_bytes for launch in plan.launches]
    assert not any(spills), spills


SORTS = [
    (name, dtype, length, device)
    for device, caps in INTEL_GPUS.items()
    for name in ("sort", "argsort")
    for dtype in ("u1", "f2", "i4", "f4", "i8", *("f8",) * caps.fp64)
    for length in (12, 500, 2000, M)
]


@pytest.mark.parametrize(("name", "dtype", "length", "device"), sample(SORTS, 40))
def test_no_sort_spills(name, dtype, length, device):
    plan, _ = planned(Case(getattr(calls, name)(array(dtype, 16 * M // length, length))), device)
    spills = [compiled(device, launch.program.source).scratch_bytes for launch in plan.launches]
    assert not any(spills), spills


def planted(body, attribute=""):
    return f"""{attribute} kernel void planted(global float4 *to, global const float4 *from, long n)
        {{ for (long k = get_global_id(0); k < n; k += get_global_size(0)) {{ {body} }} }}"""


UNROLLED = '_Pragma("unroll") for (int j = 0; j < 32; j++)'
PLANTED = {
    "spills": planted(
        f"""float4 live[32];
        {UNROLLED} live[j] = from[k + j];
        for (int step = 0; step < n; step++) {UNROLLED} live[j] *= live[(j + 1) & 31];
        {UNROLLED} to[k + j] = live[j];""",
        "__attribute__((intel_reqd_sub_group_size(32)))",
    ),
    "private memory": planted(
        "float4 list[300]; for (int j = 0; j < n; j++) list[j] = from[k + j]; to[k] = list[k];"
    ),
    "narrow loads": planted("to[k] = ((global const float *)from)[k];"),
    "narrow stores": planted("((global float *)to)[k] = dot(from[k], from[k]);"),
    "64-bit division": planted("to[k] = from[n / k];"),
    "double": planted("to[k] = from[k] * (float)(from[k].x * 0.1);"),
}


@pytest.mark.always
@pytest.mark.parametrize(
    ("fault", "device"),
    [(f, name) for f in PLANTED for name, caps in INTEL_GPUS.items() if caps.fp64 or f != "double"],
)
def test_a_planted_fault_is_found(fault, device):
    (found,) = compile_for(device, PLANTED[fault]).faults(WIDE, WIDE)
    assert fault in found


@pytest.mark.always
@pytest.mark.parametrize("level_zero", [False, True])
def test_large_buffers_need_the_option(level_zero):
    source = planted("to[k] = from[k];")
    assert compiled("dg2", source).faults(WIDE, WIDE, large_buffers=True) == ["32-bit addresses"]
    (flag,) = options.for_intel_gpu(options.LARGE_BUFFERS, level_zero=level_zero)
    assert compiled("dg2", source, flag).faults(WIDE, WIDE, large_buffers=True) == []
