"""The winners that this process knows: read from the tuning file once, and added to by tuning."""

import functools
import warnings
from collections.abc import Hashable
from pathlib import Path

from syclprims._core.problems import AnyProblem
from syclprims._runtime.device_facts import DeviceFacts
from syclprims._tuning import file
from syclprims._tuning.classes import problem_class, source_digest
from syclprims._tuning.file import Entry, Labels
from syclprims.selector import Choice, sift


def warn(message: str) -> None:
    warnings.warn(f"syclprims: {message}", RuntimeWarning, stacklevel=2)


def _device_labels(device: DeviceFacts) -> Labels:
    units = str(device.caps.compute_units)  # tells a sub-device from the whole
    return {"name": device.name, "backend": device.backend, "compute_units": units}


def _place(device: Labels, problem: Labels) -> Hashable:
    return frozenset(device.items()), frozenset(problem.items())


class Winners:
    """One tuning file's entries. However much is wrong with it, look-ups warn once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._warned = False
        self._entries: dict[Hashable, list[Entry]] = {}
        self._fault: str | None = None
        try:
            _, entries, damage = file.read(path)
        except OSError as error:
            self._fault = f"the tuning file is ignored: {error}"
        else:
            self._fault = damage and f"the tuning file {path} is damaged: {damage}"
            for entry in entries:
                self._remember(entry)

    def find(self, device: DeviceFacts, problem: AnyProblem) -> Choice | None:
        if self._fault:
            self._warn_once(self._fault)
        if not self._entries:
            return None
        place = _place(_device_labels(device), problem_class(problem, device.caps))
        objection = None
        for entry in self._entries.get(place, ()):
            if not (objection := _objection(entry, device, problem)):
                return Choice(entry.kernel, entry.knobs)
        if objection:
            self._warn_once(
                f"the tuning file {self.path} has a stale entry for this {problem.family}, which "
                f"is ignored: {objection}; tune again, or delete the file"
            )
        return None

    def add(self, device: DeviceFacts, problem: AnyProblem, choice: Choice) -> None:
        """The winner serves this process even if saving it raises an OSError."""
        labels = _device_labels(device), device.driver, source_digest()
        entry = Entry(*labels, problem_class(problem, device.caps), *choice)
        self._remember(entry)
        self._fault = None  # saving mends it, or says why it can't
        if copy := file.add(self.path, entry):
            warn(f"the tuning file {self.path} was damaged; it is kept as {copy}")

    def _remember(self, entry: Entry) -> None:
        self._entries.setdefault(_place(entry.device, entry.problem), []).insert(0, entry)

    def _warn_once(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            warn(message)


def _objection(entry: Entry, device: DeviceFacts, problem: AnyProblem) -> str | None:
    if entry.driver != device.driver:
        return f"it was timed with driver {entry.driver}, and this is {device.driver}"
    if entry.source != source_digest():
        return "it was timed with the kernels of another release"
    variant = sift(problem, device.caps)[0].get(entry.kernel)
    if variant is None:
        return f"no kernel named {entry.kernel!r} can serve"
    for name, value in entry.knobs.items():
        if value not in variant.knobs.get(name, ()):
            return f"{entry.kernel} has no setting {name}={value}"
    return None


_winners_in = functools.cache(Winners)


def current() -> Winners:
    return _winners_in(file.location())
