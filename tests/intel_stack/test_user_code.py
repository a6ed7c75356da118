"""Users' kernels on Intel's real driver: its extensions, and snippets in C++."""

import json

import pytest
from intel_stack.driver import output_of

BACKENDS = ["level_zero", "opencl"]
XMX = "cl_intel_subgroup_matrix_multiply_accumulate"


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "gpu",
    [pytest.param("bmg", marks=pytest.mark.always), "tgllp", "dg2", "pvc", "mtl", "lnl", "ptl"],
)
def test_each_extension_that_the_device_reports_builds(gpu, backend, tmp_path):
    dump = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": f"{tmp_path}/"}
    script = ("-m", "intel_stack.launch_extensions")
    report = json.loads(output_of(gpu, *script, backend=backend, NEO_CACHE_PERSISTENT="0", **dump))
    assert "cl_ext_float_atomics" in report["reported"]
    assert not [each for each in report["had"] if each[1] != "launched"]
    has_xmx = XMX in report["reported"]
    assert has_xmx == (gpu not in ("tgllp", "mtl"))
    assert has_xmx == any("dpas" in path.read_text() for path in tmp_path.glob("*.asm"))
    refusals = [each for each in report["lacked"] if "matrix_multiply" in each[0]]
    assert refusals
    assert all(f"the device lacks {extension}" in said for extension, said in refusals)


ATOMICS = """
import syclprims as sp, dpnp
count = sp.ElementwiseKernel("T x", "raw T y", "atomicAdd(&y[0], x)")
for kind in ("device", "shared", "host"):
    try:
        count(*[dpnp.empty(8, dtype="i4", usm_type=kind) for _ in "xy"])
        print(kind)
    except sp.DeviceError:
        pass
"""


@pytest.mark.always
@pytest.mark.parametrize(
    ("gpu", "backend", "kinds"),
    [
        ("dg2", "level_zero", "device"),
        ("pvc", "opencl", "device"),
        ("bmg", "level_zero", "device shared host"),
    ],
)
def test_atomics_launch_on_the_memory_that_has_them(gpu, backend, kinds):
    assert output_of(gpu, "-c", ATOMICS, backend=backend).split() == kinds.split()


SNIPPETS = """
import syclprims as sp, dpnp
x, picks = dpnp.empty((64, 48), dtype="f4"), dpnp.empty((64, 48), dtype="i8")
preamble = "const float K[] = {1, 2}; template <class V> V first(const V *p) { return *p; }"
scatter = sp.ElementwiseKernel(
    "T x, int64 k", "raw T y, raw int64 n",
    "assert(k >= 0); if (x < 0) return; int at[] = {k, _ind.get()[1]};"
    "atomicAdd(&y[at], erfinv(x) * first(K + i % 2)); atomicMax(&n[0], k)",
    preamble=preamble)
total = sp.ReductionKernel("T z", "T y", "T{z} * conj(z)", "a + b", "y += a", "0")
z, sums = dpnp.empty(x.shape, dtype="c8"), dpnp.empty(48, dtype="c8")
for kernel, arguments, options in [
    (scatter, (dpnp.empty_like(x), picks, x.T, dpnp.empty_like(picks)), {}),
    (total, (z, sums), {"axis": 0})
]:
    kernel(*arguments, **options)
    print("namespace" in sp.explain(kernel, *arguments, **options).source)
source = "template <class V> V twice(V v) { return v + v; }"
source += "kernel void k(global float *x) { x[0] = twice(x[1]); }"
sp.Kernel(source, options="-cl-std=CLC++2021 -cl-mad-enable")(x, gws=1)
x.sycl_queue.wait()
"""


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("gpu", [pytest.param("dg2", marks=pytest.mark.always), "bmg"])
def test_cpp_launches(gpu, backend):
    assert output_of(gpu, "-c", SNIPPETS, backend=backend).split() == ["True", "True"]
