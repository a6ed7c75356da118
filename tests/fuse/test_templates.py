"""Offsets and sizes that move plan nothing, and a reused plan is what planning would make."""

import contextlib
import math
from collections import Counter
from unittest import mock

import dpnp
import numpy as np
import pytest
from support.fusing import floats, interpreting

import syclprims as sp
from syclprims._dispatch import batches, templates, tuning_cache
from syclprims._dispatch.templates import Family
from syclprims._tracing import runs


@contextlib.contextmanager
def counting():
    """Counts partitions, and the calls of templates that hit and that missed."""
    counts, recall, partition = Counter(), Family.recall, batches.partition

    def recalling(family, inputs):
        found = recall(family, inputs)
        counts["hits" if found else "failed guards"] += bool(family._templates)
        return found

    def partitioning(*arguments):
        counts["partitions"] += 1
        return partition(*arguments)

    with (
        mock.patch.object(Family, "recall", recalling),
        mock.patch.object(batches, "partition", partitioning),
    ):
        yield counts


def attention(xp, t, x):
    scores = (x[:, :t] * x[:, -1, None]).sum(-1)
    weights = xp.exp(scores - scores.max(-1, keepdims=True))
    return ((weights / weights.sum(-1, keepdims=True))[..., None] * x[:, :t]).sum(1)


def shifted(xp, t, x):
    flat = x.reshape(-1)
    flat[t : t + 90] += flat[100:190] * 0.5
    return flat[: 2 * t : 2] - flat[t:0:-1]


def padded(xp, t, x):
    return xp.roll(x[0, :t], 1, 0) + xp.concatenate([x[1, 1:t], x[2, :1]]).mean(0)


def plain(value):
    if hasattr(value, "made_from"):
        value = value.made_from[1]
    return [*map(plain, value)] if isinstance(value, tuple | list) else value


def outcomes(function, steps):
    """For each size: the steps, any plan, and the result."""
    found, run, fused = [], runs.run, sp.fuse(function, strict=True)

    def noting(tape, prepared):
        built = getattr(prepared, "_built", None)
        found.append([plain(tape.steps), built and (built.linked, prepared.starts)])
        return run(tape, prepared)

    with interpreting(steps), mock.patch.object(runs, "run", noting):
        for t in [*range(1, 200), 64, 8]:
            values = floats(3, 200, 8)
            result = fused(dpnp, t, dpnp.asarray(values)).asnumpy()
            np.testing.assert_allclose(result, function(np, t, values), 1e-4, 1e-5)
            found.append(result.tobytes())
    return found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "steps"),
    [(attention, 0), (attention, 1500), (shifted, 0), (shifted, 99), (padded, 500)],
)
def test_a_template_gives_what_planning_gives(function, steps):
    with counting() as counts:
        reused = outcomes(function, steps)
    assert counts["hits"] > 150
    assert counts["failed guards"] > 0
    with mock.patch.object(templates, "_FIRST_PATIENCE", math.inf):
        assert reused == outcomes(function, steps)


@pytest.mark.always
@pytest.mark.parametrize("entries", [{}, {"another problem": []}], ids=["untuned", "tuned"])
def test_new_sizes_are_seldom_planned(compiled, entries):
    step, x = sp.fuse(attention), dpnp.asarray(floats(3, 1000, 8))
    with counting() as counts, mock.patch.object(tuning_cache.current(), "_entries", entries):
        for t in range(600, 1000):
            step(dpnp, t, x)
    assert counts["partitions"] < (120 if entries else 80)  # tuning tells alignments apart


def test_rows_that_move_apart_share_a_plan(compiled):
    @sp.fuse
    def eliminate(a, i, k):
        a[i] -= 0.5 * a[k]

    a, wanted = dpnp.asarray(floats(30, 64)), floats(30, 64)
    with counting() as counts:
        for i, k in np.ndindex(30, 30):
            eliminate(a, i, k), eliminate.__wrapped__(wanted, i, k)
    np.testing.assert_array_equal(a.asnumpy(), wanted)
    assert counts["partitions"] < 30


@pytest.mark.parametrize("dtype", ["i4", "?", "f4"])
@pytest.mark.parametrize("exponent", [-1, -2, 2, 0.5])
def test_a_repeated_power_is_dpnps_whether_or_not_its_exponent_is_compiled_in(dtype, exponent):
    x = dpnp.arange(1, 5).astype(dtype)
    for got in sp.fuse(lambda: [x**exponent for _ in range(3)])():
        np.testing.assert_allclose(got.asnumpy(), (x**exponent).asnumpy(), rtol=1e-6)
