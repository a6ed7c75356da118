"""tune: times the kernels that can serve a call, and saves the fastest."""

from collections.abc import Callable
from typing import Any

from syclprims._dispatch import tuning_cache
from syclprims._dispatch.calls import Call
from syclprims._dispatch.plan_cache import plans
from syclprims._tools.tuner.search import Candidate, Result, most_steps, search
from syclprims._tools.tuner.trials import Trials, spelled
from syclprims.selector import Choice, Explanation


def tune(operation: Callable[..., object], /, *args: Any, **kwargs: Any) -> Explanation:
    """Finds the fastest kernel and knobs for `operation(*args, **kwargs)` on its device.

    Each is checked against the general kernel before it is timed, and the default stays unless
    another clearly beats it. Calls like this one then use that choice, in later processes too: it
    is kept in the tuning file, which `SYCLPRIMS_TUNING_FILE` can name. Neither the inputs nor `out`
    are changed.

    Args:
        operation: A built-in operation, an `ElementwiseKernel` or a `ReductionKernel`.
        *args: Its arguments, at the sizes that matter to you.
        **kwargs: Its keywords, other than `kernel`.

    Returns:
        The explanation of what the call now runs.

    Warns:
        RuntimeWarning: A kernel failed its check, or the tuning file is damaged or can't be saved.

    Examples:
        >>> x = dpnp.ones((300, 200), dtype="f4")
        >>> best = sp.tune(sp.tile, x, (1, 3))
        >>> best.tuned, sp.explain(sp.tile, x, (1, 3)).kernel == best.kernel
        (True, True)
    """
    trials = Trials(described(operation, *args, **kwargs))
    if result := find_fastest(trials):
        try:
            save(trials, result.choice)
        except OSError as error:
            tuning_cache.warn(f"the winner can't be saved, and serves only this process: {error}")
    return trials.explanation()


def described(operation: Callable[..., object], /, *args: Any, **kwargs: Any) -> Call:
    describe = getattr(operation, "_describe", None)
    if describe is None:
        raise TypeError(
            f"operation is {operation!r}, which has no kernels to choose from; it must be a "
            "built-in such as sp.gather, an ElementwiseKernel or a ReductionKernel"
        )
    call: Call = describe(*args, **kwargs)
    if call.kernel is not None:
        raise ValueError(f"kernel is {call.kernel!r}; leave it out, as tuning chooses the kernel")
    return call


def find_fastest(trials: Trials) -> Result | None:
    """None if there is nothing to time, or if the default kernel failed its check."""
    from tqdm import tqdm  # here, as it would slow every import of the package

    if trials.job.work.is_empty:
        return None
    kernels = {name: variant.knobs for name, variant in trials.candidates.items()}
    with tqdm(total=most_steps(kernels), desc="tuning", unit="plan", leave=False) as progress:

        def prepare(choice: Choice) -> Candidate | None:
            progress.set_postfix_str(spelled(choice))
            candidate = trials.prepare(choice)
            progress.update()
            return candidate

        return search(kernels, prepare)


def save(trials: Trials, choice: Choice) -> None:
    try:
        tuning_cache.current().add(trials.queue.facts, trials.job.work, choice)
    finally:
        plans.clear()
