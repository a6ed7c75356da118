"""Where a long function is cut, and what a cut writes out."""

from unittest import mock

import dpnp
import numpy as np
import pytest
from support.fusing import floats, noting, same_as_plain

import syclprims as sp
from syclprims._dispatch import batches
from syclprims._dispatch.plan_cache import plans
from syclprims._tracing import recorder
from syclprims._tracing.state import open_tapes

VALUES = floats(40_000)


def named(x, count):
    results = [x]
    for _ in range(count):
        results.append(results[-1] * 0.999 + 0.5)
    return results


def arrays_made(function, *values):
    with noting("allocate") as sizes:
        same_as_plain(function, *values)
    return sum(sizes) // VALUES.nbytes


def test_a_local_that_is_merely_named_is_not_written_out():
    assert arrays_made(lambda x: named(x, 400)[-1], VALUES) <= 4


@pytest.mark.always
def test_nor_is_it_when_a_value_is_read():
    def program(x):
        results = named(x, 100)
        x += float(results[-1].max() > 0)
        return results[-1] - x

    assert arrays_made(program, VALUES) <= 16
    assert not open_tapes


def test_nor_when_the_longest_batch_is_cut(monkeypatch):
    monkeypatch.setattr(recorder, "_MOST_EXTENSIONS", 1)
    assert arrays_made(lambda x: named(x, 400)[-1], VALUES) <= 50


@pytest.mark.always
@pytest.mark.parametrize("use", [lambda x: x[3] + x[-1], lambda x: x[::7], lambda x: [x[2][1:]]])
def test_a_parked_result_has_the_values_of_its_time(use):
    def program(x):
        results = named(x, 30)
        x *= float(results[-1].max() > 0) + 1
        results[-2] += 1
        return use(results)

    same_as_plain(program, VALUES)
    assert not open_tapes


def test_a_result_that_reads_what_is_overwritten_is_not_parked():
    def program(x):
        scale, results = x * 2, []
        for turn in range(30):
            results.append(scale * turn)
            x += results[-1]
            scale[::2] += 1
        float(x[0])
        return results[::5]

    same_as_plain(program, VALUES)


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("length", [1, 7, 50])
def test_a_loop_is_cut_where_it_comes_round(length):
    body = "".join(f"; x = x * 0.5 + {k}" for k in range(length))
    exec(f"def loop(x, turns):\n    for _ in range(turns): pass{body}\n    return x", scope := {})
    plans.clear()
    with mock.patch.object(batches, "partition", wraps=batches.partition) as partition:
        result = sp.fuse(scope["loop"])(dpnp.ones(9, dtype="f4"), 900 // length)
    np.testing.assert_array_equal(result.asnumpy(), scope["loop"](np.ones(9, "f4"), 900 // length))
    lengths = [len(call.args[0].statements) for call in partition.call_args_list]
    assert [each % (2 * length) for each in lengths] == [0] * len(lengths)
    assert len(lengths) <= 4


def test_the_first_call_is_cut_where_later_ones_are():
    def program(x, y):
        for i in range(150):
            y[i] = (x * y[i - 1] + 1).sum() % 3
            y[: i + 1] *= 0.5

    plans.clear()
    arrays = dpnp.asarray(VALUES), dpnp.ones(150, dtype="f4")
    first, second = (sp.explain(sp.fuse(program), *arrays).launches for _ in range(2))
    assert first == second


@pytest.mark.always
def test_an_index_is_read_within_a_handler_while_a_result_is_deferred():
    def program(x, y, end):
        table = x[:, None] - x
        float(table.sum())
        y[:end] = 1
        return table

    y, end = dpnp.zeros(9, dtype="f4", usm_type="shared"), dpnp.asarray(3)
    sp.fuse(program)(dpnp.ones(300, dtype="f4"), y, end)
    assert y.sum() == 3
