"""Random programs give under `fuse` what they give undecorated."""

import pytest
from support.effort import EFFORT, SEED
from support.random_programs import Program, as_if_large, check, check_disturbed

FIRST = 1000 * SEED


@pytest.mark.parametrize("seed", range(FIRST, FIRST + 6 * EFFORT))
def test_a_random_program(seed):
    check(Program(seed))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST + 500, FIRST + 500 + 16 * EFFORT))
def test_a_long_one_cut_into_batches(seed):
    program = Program(seed, lines=24)
    with as_if_large():
        check(program)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST + 800, FIRST + 800 + 24 * EFFORT))
def test_one_that_is_interrupted_or_fails(seed):
    check_disturbed(Program(seed, lines=8))
