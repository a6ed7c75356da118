"""Random programs give under `fuse` what they give undecorated."""

import pytest
from support.effort import EFFORT, SEED
from support.fusing import interpreting
from support.random_loops import Loop
from support.random_programs import Program, as_if_large, check, check_disturbed

FIRST = 1000 * SEED
# The most steps that are interpreted. These make the two paths meet within one program.
LIMITS = (0, 16, 300, 16384)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + 8 * EFFORT))
def test_a_random_program(seed):
    with interpreting(LIMITS[seed % 4]):
        check(Program(seed))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + 4 * EFFORT))
def test_a_random_loop_whose_offsets_and_sizes_move(seed):
    with interpreting(LIMITS[seed % 4]):
        Loop(seed).check()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST + 500, FIRST + 500 + 16 * EFFORT))
def test_a_long_one_cut_into_batches(seed):
    program = Program(seed, lines=24)
    with as_if_large(LIMITS[seed % 3]):
        check(program)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST + 800, FIRST + 800 + 24 * EFFORT))
def test_one_that_is_interrupted_or_fails(seed):
    with interpreting(LIMITS[seed % 4]):
        check_disturbed(Program(seed, lines=8))
