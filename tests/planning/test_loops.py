"""Division by multiplying, and the canonical form of a loop nest."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.planning import CPU, contract_job, permute_job, spec, tile_job

from syclprims._ir import loops
from syclprims._ir.loops import Axis
from syclprims._ir.views import View

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


@pytest.mark.parametrize("bits", [32, 64])
@seeded
@given(data=st.data())
def test_division_by(bits, data):
    most = 2 ** (bits - 1) - 1
    near_powers = [2**k + d for k in range(1, bits - 1) for d in (-1, 0, 1)]
    divisor = data.draw(st.integers(1, most) | st.sampled_from([*near_powers, most]))
    magic, shift = loops.division_by(divisor, bits)
    assert 0 <= magic < 2**bits
    last_multiple = most - most % divisor
    for n in (
        0,
        divisor - 1,
        divisor,
        last_multiple - 1,
        last_multiple,
        most,
        data.draw(st.integers(0, most)),
    ):
        assert (((n * magic >> bits) + n) % 2**bits) >> shift == n // divisor


def walk(nest, starts):
    return sorted(
        tuple(
            start + sum(step * axis.strides[k] for step, axis in zip(steps, nest, strict=True))
            for k, start in enumerate(starts)
        )
        for steps in itertools.product(*(range(axis.extent) for axis in nest))
    )


strides = st.sampled_from([1, 2, 3, 4, 6, 0, -1, -2, -3, -6])


@seeded
@given(
    st.lists(
        st.builds(Axis, st.sampled_from([2, 3, 1, 2, 0]), st.tuples(strides, strides)), max_size=4
    )
)
def test_the_canonical_form_visits_the_same_positions(axes):
    starts = [0, 0]
    nest = loops.canonical(axes, starts, lambda axis: abs(axis.strides[0]), forward=0)
    assert walk(nest, starts) == walk(axes, [0, 0])
    leading = [axis.strides[0] for axis in nest]
    assert leading == sorted(map(abs, leading))
    assert len(nest) == 1 or all(axis.extent > 1 for axis in nest)
    assert loops.merged(nest, 2) == nest


def test_a_copy_between_like_layouts_is_one_loop():
    backwards = View(0, spec([]).dtype, (4, 1, 5, 6), (-1, 99, -24, -4))
    assert tile_job(CPU, backwards, backwards, (1,)).work.nest == (Axis(120, (1, 1)),)


def test_a_repeat_is_a_source_stride_of_0():
    nest = tile_job(CPU, spec((4, 5)), None, (3, 1)).work.nest
    assert nest == (Axis(20, (1, 1)), Axis(3, (20, 0)))


def test_channels_last_is_a_batched_transpose():
    nest = permute_job(CPU, spec((2, 3, 5, 7)), None, (0, 2, 3, 1)).work.nest
    assert nest == (Axis(3, (1, 35)), Axis(35, (3, 1)), Axis(2, (105, 105)))


def test_a_reduced_axis_is_an_output_stride_of_0():
    problem = contract_job(CPU, spec((2, 3, 5, 7)), None, "sum", (0, 2, 3)).work
    assert problem.kept == (Axis(3, (35, 1)),)
    assert problem.reduced == (Axis(35, (1, 0)), Axis(2, (105, 0)))
