"""What Intel's real loader, driver and compiler accept. No kernel executes."""

import json
import re
from dataclasses import asdict

import pytest
from intel_stack.driver import on_driver, output_of
from support.effort import SEED
from support.intel_gpus import INTEL_GPUS

from syclprims._tools.selftest.checks import OTHERS
from syclprims._variants import VARIANTS

# OpenCL compiles every program from source, which takes longest.
STACKS = [
    pytest.param("level_zero", "sid", marks=pytest.mark.always),
    pytest.param("level_zero", "trixie", marks=pytest.mark.always),
    ("opencl", "sid"),
]


@pytest.fixture
def launch_all(pytestconfig):
    """Under `--one-in`, the GPUs take turns at the self-test's checks."""

    def launch(gpu, **stack):
        share = pytestconfig.getoption("one_in"), SEED + [*INTEL_GPUS].index(gpu)
        return json.loads(output_of(gpu, "-m", "intel_stack.launch_all", *map(str, share), **stack))

    return launch


@pytest.mark.parametrize(("backend", "loader"), STACKS)
@pytest.mark.parametrize("gpu", INTEL_GPUS)
def test_every_kernel_and_the_demo_launch(gpu, backend, loader, launch_all):
    report = launch_all(gpu, backend=backend, loader=loader)
    device = report["device"]
    print("driver", device["driver"])
    assert device["backend"] == backend
    assert device["caps"] == json.loads(json.dumps(asdict(INTEL_GPUS[gpu])))
    for_gpus = {variant.name for variant in VARIANTS if variant.device != "cpu"}
    assert set(report["kernels"]) == for_gpus | set(OTHERS)
    assert report["demo_planned"]
    assert set(report["demo_planned"]) <= set(report["demo_launched"])


MATHS = """
import sys, syclprims as sp, dpnp
source = '''kernel void maths(global float *x) {
    size_t i = get_global_id(0); x[i] = sqrt(x[i]) / x[i + 1] + sin(x[i + 2]) * 0.0f; }'''
sp.Kernel(source, options=sys.argv[1])(dpnp.empty(66, dtype="f4"), gws=64)
"""


def arithmetic(folder, backend, option):
    """The instructions of the driver's own assembly that do maths or set the rounding mode."""
    dump = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": f"{folder}/"}
    folder.mkdir()
    output_of("dg2", "-c", MATHS, option, backend=backend, NEO_CACHE_PERSISTENT="0", **dump)
    texts = [path.read_text() for path in sorted(folder.glob("*.asm"))]
    text = [text for text in texts if text.startswith("//.kernel maths")][-1]
    code = re.sub(r"//.*", "", text)
    return sorted(re.findall(r"\bmath\.\w+|\bmadm?\b|cr0\.0\S* +0x\w+", code))


@pytest.mark.parametrize(
    "option",
    ["-cl-fp32-correctly-rounded-divide-sqrt", "-cl-denorms-are-zero", "-cl-fast-relaxed-math"],
)
def test_a_maths_option_reaches_the_driver_on_both_backends(option, tmp_path):
    on_level_zero = arithmetic(tmp_path / "level_zero", "level_zero", option)
    assert on_level_zero == arithmetic(tmp_path / "opencl", "opencl", option)
    assert on_level_zero != arithmetic(tmp_path / "plain", "level_zero", "")


@pytest.mark.always
@pytest.mark.parametrize("backend", ["level_zero", "opencl"])
def test_arguments_up_to_the_limit_launch_and_more_get_a_message(backend):
    code = """
import syclprims as sp, dpnp
for words in (510, 511):
    source = f'''typedef struct {{ int of[{words}]; }} big_t;
        kernel void take(global int *x, big_t big) {{ x[0] = big.of[x[1]]; }}'''
    try:
        sp.Kernel(source)(dpnp.empty(2, dtype="i4"), {"of": [0] * words}, gws=1)
        print("launched")
    except sp.BuildError as error:
        print(error)
"""
    fitting, past = output_of("dg2", "-c", code, backend=backend).splitlines()
    assert fitting == "launched"
    assert "2052 bytes" in past
    assert "2048" in past


@pytest.mark.always
def test_groups_of_one_work_item_warn_once():
    code = """
import warnings, syclprims as sp, dpnp
warnings.simplefilter("always")
fill = sp.Kernel("kernel void fill(global int *x) { x[get_global_id(0)] = 1; }")
for gws in (1 << 20, 1_000_003, 1_000_003, 1_000_033):
    fill(dpnp.empty(gws, dtype="i4"), gws=gws)
"""
    done = on_driver("dg2", "-c", code)
    assert done.returncode == 0
    assert done.stderr.count("Warning") == 1
    assert re.search(r"<string>:6: .*1000003.*round gws up", done.stderr)


@pytest.mark.always
@pytest.mark.parametrize("gpu", ["dg2", "bmg"])
def test_debian_12s_loader_is_named_and_opencl_serves(gpu, launch_all):
    done = on_driver(gpu, "-m", "syclprims", "devices", loader="bookworm")
    assert re.search(r"opencl:gpu:0 .*\(default\)", done.stdout)
    assert "loader 1.8.0" in done.stderr
    launch_all(gpu, loader="bookworm", backend="opencl")


@pytest.mark.always
def test_devices_survives_a_stack_that_crashes():
    done = on_driver(
        "bmg", "-m", "syclprims", "devices", loader="bookworm", SYCL_UR_USE_LEVEL_ZERO_V2="1"
    )
    assert done.returncode == 1
    assert "opencl:gpu:0" in done.stdout
    for part in ("Segmentation fault", "loader 1.8.0 is too old", "ONEAPI_DEVICE_SELECTOR="):
        assert part in done.stderr


@pytest.mark.always
@pytest.mark.parametrize(("loader", "said"), [("sid", ""), ("trixie", "problem: The Level Zero")])
def test_devices_speaks_of_an_old_loader_only(loader, said):
    done = on_driver("bmg", "-m", "syclprims", "devices", loader=loader)
    assert (done.returncode, done.stderr[:23]) == (0, said)
