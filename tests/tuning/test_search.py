"""The search, on made-up timings."""

import itertools
import random

from syclprims._tools.tuner.search import Candidate, most_steps, search
from syclprims.selector import Choice

KERNELS = {"usual": {"a": (1, 2, 3), "b": (1, 2)}, "rival": {"c": (1, 2)}, "general": {}}
DEFAULT = Choice("usual", {"a": 1, "b": 1})


def run(seconds, kernels=KERNELS, refused=()):
    """Returns the result, the choices prepared, and those timed, in order."""
    prepared, timed = [], []

    def prepare(choice):
        prepared.append(choice)
        candidate = Candidate(choice, lambda: timed.append(choice) or seconds(choice))
        return None if choice in refused else candidate

    return search(kernels, prepare), prepared, timed


def test_the_best_setting_of_every_knob_is_found():
    result, prepared, _ = run(lambda c: 10 - c.knobs.get("a", 0) - c.knobs.get("b", 0))
    assert result == (Choice("usual", {"a": 3, "b": 2}), 5, 8)
    assert len(prepared) == most_steps(KERNELS)


def test_a_close_kernel_can_win_by_its_knobs():
    result, *_ = run(lambda choice: {1: 1.3, 2: 0.5}.get(choice.knobs.get("c"), 1))
    assert result.choice == Choice("rival", {"c": 2})


def test_a_slow_kernel_is_pruned_before_its_knobs_are_built():
    result, prepared, timed = run(lambda choice: 1 if choice.kernel == "usual" else 50)
    assert result.choice == DEFAULT
    assert Choice("rival", {"c": 2}) not in prepared
    assert timed.count(Choice("rival", {"c": 1})) == 2


def test_a_slight_lead_is_not_enough():
    result, *_ = run(lambda choice: 1 if choice == DEFAULT else 0.97)
    assert result == (DEFAULT, 1, 1)


def test_luck_in_screening_is_not_enough():
    times = itertools.chain([0.1] * 5, itertools.repeat(1.2))
    result, *_ = run(lambda choice: next(times) if choice.kernel == "general" else 1)
    assert result.choice == DEFAULT


def test_a_machine_that_speeds_up_favours_nobody():
    times = (0.9**step for step in itertools.count())
    result, *_ = run(lambda choice: next(times))
    assert result.choice == DEFAULT


def test_heavy_noise_seldom_lets_a_slower_plan_win_or_hides_a_faster_one():
    noise = random.Random(0)

    def wins(ratio):
        def seconds(choice):
            return (1 if choice == DEFAULT else ratio) * (1 + noise.expovariate(4))

        return sum(run(seconds)[0].choice != DEFAULT for _ in range(200))

    assert wins(1.05) == 0
    assert wins(0.6) >= 190


def test_a_refused_choice_is_never_timed():
    wrong = Choice("rival", {"c": 1})
    result, _, timed = run(lambda choice: 0.1 if choice == wrong else 1, refused=[wrong])
    assert result.choice == DEFAULT
    assert wrong not in timed


def test_nothing_wins_against_a_refused_default():
    assert run(lambda choice: 1, refused=[DEFAULT]) == (None, [DEFAULT], [])
