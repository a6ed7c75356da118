"""The tuned kernels that this process knows: the tuning file, read once, and any added since."""

import functools
import warnings
from collections.abc import Hashable
from pathlib import Path

from syclprims._dispatch import tuning_file
from syclprims._dispatch.problem_classes import problem_class, source_digest
from syclprims._dispatch.tuning_file import Labels, TunedChoice
from syclprims._ir.problems import Problem
from syclprims._runtime.device_facts import DeviceFacts
from syclprims.selector import Choice, candidates_for


def warn(message: str) -> None:
    warnings.warn(f"syclprims: {message}", RuntimeWarning, stacklevel=2)


def _device_labels(device: DeviceFacts) -> Labels:
    units = str(device.caps.compute_units)  # tells a sub-device from the whole
    return {"name": device.name, "backend": device.backend, "compute_units": units}


def _place(device: Labels, problem: dict[str, str]) -> Hashable:
    """The "code" digest is left out, as each release generates other code for the same call."""
    return frozenset(device.items()), frozenset((problem | {"code": ""}).items())


class TuningCache:
    """One tuning file's entries. However much is wrong with it, look-ups warn once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._warned = False
        self._entries: dict[Hashable, list[TunedChoice]] = {}
        self._fault: str | None = None
        try:
            _, entries, damage = tuning_file.read(path)
        except OSError as error:
            self._fault = f"the tuning file is ignored: {error}"
        else:
            self._fault = damage and f"the tuning file {path} is damaged: {damage}"
            for entry in entries:
                self._remember(entry)

    def find(self, device: DeviceFacts, problem: Problem) -> Choice | None:
        if self._fault:
            self._warn_once(self._fault)
        if not self._entries:
            return None
        labels = problem_class(problem, device.caps)
        reason = None
        for entry in self._entries.get(_place(_device_labels(device), labels), ()):
            if entry.source == source_digest() and entry.problem.get("code") != labels["code"]:
                continue
            if not (reason := _why_stale(entry, device, problem)):
                return Choice(entry.kernel, entry.knobs)
        if reason:
            self._warn_once(
                f"the tuning file {self.path} has a stale entry for this {problem.family}, which "
                f"is ignored: {reason}; tune again, or delete the file"
            )
        return None

    def add(self, device: DeviceFacts, problem: Problem, choice: Choice) -> None:
        """The choice serves this process even if saving it raises an OSError."""
        labels = _device_labels(device), device.driver, source_digest()
        entry = TunedChoice(*labels, problem_class(problem, device.caps), *choice)
        self._remember(entry)
        self._fault = None  # saving mends it, or says why it can't
        if copy := tuning_file.add(self.path, entry):
            warn(f"the tuning file {self.path} was damaged; it is kept as {copy}")

    def _remember(self, entry: TunedChoice) -> None:
        self._entries.setdefault(_place(entry.device, dict(entry.problem)), []).insert(0, entry)

    def _warn_once(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            warn(message)


def _why_stale(entry: TunedChoice, device: DeviceFacts, problem: Problem) -> str | None:
    if entry.driver != device.driver:
        return f"it was timed with driver {entry.driver}, and this is {device.driver}"
    if entry.source != source_digest():
        return "it was timed with the kernels of another release"
    variant = candidates_for(problem, device.caps).able.get(entry.kernel)
    if variant is None:
        return f"no kernel named {entry.kernel!r} can serve"
    for name, value in entry.knobs.items():
        if value not in variant.knobs.get(name, ()):
            return f"{entry.kernel} has no setting {name}={value}"
    return None


_cache_of = functools.cache(TuningCache)


def current() -> TuningCache:
    return _cache_of(tuning_file.location())
