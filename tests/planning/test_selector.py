"""The selector's choice, explain, and kernel=."""

import random
import re

import numpy as np
import pytest
from support.planning import (
    CPU,
    GPU,
    JOBS,
    broadcast_job,
    contract_job,
    gather_job,
    permute_job,
    spec,
)
from support.views import guarded, put

import syclprims as sp
from syclprims._runtime.sycl.backend import DpctlQueue
from syclprims._variants import VARIANTS
from syclprims.selector import Selection

X = put(np.zeros((64, 300), "f4"))


@pytest.mark.parametrize(
    ("job", "key"),
    [
        (permute_job(CPU, spec((9, 9), "u1"), None), ("copy", "uint8", "transposed", "none")),
        (broadcast_job(CPU, spec((9, 1)), None, (9, 9)), ("copy", "float32", "splat", "none")),
        (
            gather_job(CPU, spec((9, 9)), spec([5], "i8"), None, 0),
            ("gather", "float32", "contiguous", "outer"),
        ),
        (
            gather_job(CPU, spec((9, 9)), spec([5], "i8"), None, 1),
            ("gather", "float32", "contiguous", "inner"),
        ),
        (
            contract_job(CPU, spec((9, 9)), None, "sum", (0,)),
            ("reduce", "float32", "contiguous", "outer"),
        ),
        (
            contract_job(CPU, spec((9, 9), "i2"), None, "max"),
            ("reduce", "int16", "contiguous", "all"),
        ),
    ],
)
def test_the_key_is_family_dtype_layout_and_axis(job, key):
    assert Selection(job, CPU).explanation.key == key


@pytest.mark.parametrize(("caps", "device"), [(CPU, "cpu"), (GPU, "gpu")])
@pytest.mark.parametrize("name", JOBS)
def test_a_large_call_gets_a_kernel_made_for_the_device(name, caps, device):
    why = Selection(JOBS[name](caps, spec((2048, 2048)), lambda most: most), caps).explanation
    family = {v.name: v for v in VARIANTS if why.key[0] in v.families}
    assert family[why.kernel].device == device
    assert sorted([*why.candidates, *why.rejected]) == sorted(family)


def test_explain_neither_builds_nor_launches(monkeypatch):
    monkeypatch.setattr(DpctlQueue, "submit", None)
    monkeypatch.setattr(DpctlQueue, "build", None)
    assert sp.explain(sp.gather, X.T, [10**6], None).launches
    assert sp.explain(sp.tile, X[::-1], 1, out=X).launches


def test_explain_tells_what_is_launched(monkeypatch):
    submit, launched = DpctlQueue.submit, []

    def recording(queue, kernel, arguments, gws, lws, ticket):
        launched.append((kernel.get_function_name(), tuple(gws), tuple(lws)))
        return submit(queue, kernel, arguments, gws, lws, ticket)

    monkeypatch.setattr(DpctlQueue, "submit", recording)
    for kernel in (None, *sp.explain(sp.sum, X).candidates):
        why = sp.explain(sp.sum, X, kernel=kernel)
        launched.clear()
        sp.sum(X, kernel=kernel)
        assert why.kernel == (kernel or why.candidates[0])
        assert tuple(launched) == why.launches
        assert launched[0][1:] == (why.gws, why.lws)
        assert f"{launched[0][0]}(" in why.source


def test_an_explanation_prints_as_a_table():
    why = sp.explain(sp.tile, X, 2)
    rows = [tuple(line.split(maxsplit=1)) for line in str(why).splitlines()]
    assert rows[0][1].startswith(why.kernel)
    assert ("candidates", ", ".join(why.candidates)) in rows
    assert [text for label, text in rows if label == "rejected"] == [
        f"{name}: {reason}" for name, reason in why.rejected.items()
    ]


def test_a_kernel_that_cannot_serve_says_why():
    why, out = sp.explain(sp.tile, X, 1), guarded(X.shape, "f4")
    assert why.rejected
    for kernel, reason in (why.rejected | {"fastest": "no kernel of that name"}).items():
        message = f"{kernel!r}.*{re.escape(reason)}.*{', '.join(why.candidates)}"
        with pytest.raises(ValueError, match=message):
            sp.tile(X, 1, out=out.device, kernel=kernel)
    assert out.is_untouched()


def test_explain_raises_what_the_call_would():
    with pytest.raises(np.exceptions.AxisError):
        sp.explain(sp.sum, X, 2)


def test_explain_takes_only_a_callable():
    with pytest.raises(TypeError, match=r"operation is 'sum'.*such as sp\.gather"):
        sp.explain("sum", X)


# Each with the knobs that the first release gave it. Users pass these names, and store them.
RELEASED = {
    "move_tiles_cpu": {"side": (64, 32, 128)},
    "move_rows_cpu": {"ahead": (12, 6, 24), "stream": (1, 0)},
    "map_runs_cpu": {},
    "map_streams_cpu": {"block": (64, 32, 256)},
    "map_general": {},
    "map_packs_gpu": {"group": (256, 128, 512), "steps": (8, 1, 4, 32)},
    "map_tiles_gpu": {"side": (64, 32, 16)},
    "gather_staged_gpu": {"group": (256, 128, 512)},
    "reduce_rows_cpu": {"unroll": (8, 4), "streams": (4, 1, 2)},
    "reduce_columns_cpu": {"unroll": (8, 4, 16)},
    "reduce_general": {},
    "reduce_rows_gpu": {"group": (256, 128, 512), "waves": (4, 1, 16)},
    "reduce_columns_gpu": {"group": (256, 128), "waves": (16, 4), "down": (4, 1, 8)},
    "bag_general": {},
    "bag_packs_gpu": {"group": (128, 64, 256), "unroll": (4, 2, 8)},
    "bag_rows_cpu": {"ahead": (16, 8, 32)},
}


def test_released_kernels_keep_their_names_and_knobs():
    variants = {variant.name: variant for variant in VARIANTS}
    for name, knobs in RELEASED.items():
        for knob, values in knobs.items():
            assert set(values) <= set(variants[name].knobs[knob])
        assert name in variants


@pytest.mark.parametrize("caps", [CPU, GPU])
@pytest.mark.parametrize("name", JOBS)
def test_the_default_is_the_first_candidate(name, caps):
    rng = random.Random(0)
    for _ in range(100):
        x = spec([int(2 ** rng.uniform(0, 9)) for _ in range(3)], rng.choice(["u1", "f4", "i8"]))
        why = Selection(JOBS[name](caps, x, lambda most: rng.randint(1, most)), caps).explanation
        assert why.kernel == why.candidates[0]
