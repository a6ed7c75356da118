"""The search, on made-up timings."""

import itertools
import random

from syclprims._tuning.search import Contender, most_steps, search
from syclprims.selector import Choice

KERNELS = {"usual": {"a": (1, 2, 3), "b": (1, 2)}, "rival": {"c": (1, 2)}, "general": {}}
DEFAULT = Choice("usual", {"a": 1, "b": 1})


def run(seconds, kernels=KERNELS, refused=()):
    """Returns the verdict, the choices entered, and those timed, in order."""
    entered, timed = [], []

    def enter(choice):
        entered.append(choice)
        contender = Contender(choice, lambda: timed.append(choice) or seconds(choice))
        return None if choice in refused else contender

    return search(kernels, enter), entered, timed


def test_the_best_setting_of_every_knob_is_found():
    verdict, entered, _ = run(lambda c: 10 - c.knobs.get("a", 0) - c.knobs.get("b", 0))
    assert verdict == (Choice("usual", {"a": 3, "b": 2}), 5, 8)
    assert len(entered) == most_steps(KERNELS)


def test_a_close_kernel_can_win_by_its_knobs():
    verdict, *_ = run(lambda choice: {1: 1.3, 2: 0.5}.get(choice.knobs.get("c"), 1))
    assert verdict.choice == Choice("rival", {"c": 2})


def test_a_slow_kernel_is_pruned_before_its_knobs_are_built():
    verdict, entered, timed = run(lambda choice: 1 if choice.kernel == "usual" else 50)
    assert verdict.choice == DEFAULT
    assert Choice("rival", {"c": 2}) not in entered
    assert timed.count(Choice("rival", {"c": 1})) == 2


def test_a_slight_lead_is_not_enough():
    verdict, *_ = run(lambda choice: 1 if choice == DEFAULT else 0.97)
    assert verdict == (DEFAULT, 1, 1)


def test_luck_in_the_heats_is_not_enough():
    times = itertools.chain([0.1] * 5, itertools.repeat(1.2))
    verdict, *_ = run(lambda choice: next(times) if choice.kernel == "general" else 1)
    assert verdict.choice == DEFAULT


def test_a_machine_that_speeds_up_favours_nobody():
    times = (0.9**step for step in itertools.count())
    verdict, *_ = run(lambda choice: next(times))
    assert verdict.choice == DEFAULT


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
    verdict, _, timed = run(lambda choice: 0.1 if choice == wrong else 1, refused=[wrong])
    assert verdict.choice == DEFAULT
    assert wrong not in timed


def test_nothing_wins_against_a_refused_default():
    assert run(lambda choice: 1, refused=[DEFAULT]) == (None, [DEFAULT], [])
