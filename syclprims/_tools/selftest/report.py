"""Runs the whole self-test, and reports it in a form that can be pasted into a bug."""

import platform
import re
import textwrap
import time
from collections import Counter
from dataclasses import dataclass
from importlib import metadata

from tqdm import tqdm

import syclprims as sp
from syclprims._ir.dtypes import needs_fp64
from syclprims._runtime.device_facts import DeviceFacts
from syclprims._runtime.sycl.backend import DpctlQueue
from syclprims._tools.bench.workloads import parse
from syclprims._tools.selftest.cases import CASES
from syclprims._tools.selftest.checks import OTHERS, checks_on
from syclprims._variants import VARIANTS

_PACKAGES = ("dpnp", "dpctl", "numpy", "intel-opencl-rt")
_LONGEST_MESSAGE = 1500
# Folders hold the user's name. A folder's own name may have spaces in it.
_FOLDERS = re.compile(r"(?<![\w/)\]])(?:[A-Za-z]:)?[/\\]+(?:[^\s/\\'\"][^\n/\\'\":]*[/\\]+)+")


@dataclass(frozen=True)
class Failure:
    kernel: str
    case: str
    message: str


@dataclass(frozen=True)
class CheckReport:
    """`checks` counts them by kernel. `skipped` lists the cases that need fp64."""

    versions: dict[str, str]
    device: DeviceFacts
    checks: dict[str, int]
    failures: list[Failure]
    skipped: list[str]
    seconds: float

    def __str__(self) -> str:
        failed = Counter(failure.kernel for failure in self.failures)
        lines = [", ".join(map(" ".join, self.versions.items())), "", self.device.table(), ""]
        lines += [
            f"{kernel:<20}{count:>3} run  "
            + (f"{failed[kernel]} FAILED" if failed[kernel] else "ok")
            for kernel, count in self.checks.items()
        ]
        lines += [f"skipped, as the device has no fp64: {case}" for case in self.skipped]
        for failure in self.failures:
            lines += ["", f"FAILED {failure.kernel}, {failure.case}"]
            lines.append(textwrap.indent(failure.message, "  "))
        outcome = f"{len(self.failures)} of" if self.failures else "All"
        verb = "failed" if self.failures else "passed"
        total = sum(self.checks.values())
        return "\n".join([*lines, "", f"{outcome} {total} checks {verb}, in {self.seconds:.0f} s."])


def self_test(queue: DpctlQueue) -> CheckReport:
    start, device = time.perf_counter(), queue.facts
    cases = {f"{title}: {text}": parse(text) for title, text in CASES.items()}
    skipped = [title for title, x in cases.items() if needs_fp64(x.dtype) and not queue.caps.fp64]
    able = [v.name for v in VARIANTS if not (v.device == "cpu" and device.caps.is_gpu)]
    counts, failures = dict.fromkeys([*able, *OTHERS], 0), []
    possible = {title: case for title, case in cases.items() if title not in skipped}
    checks = [check for check in checks_on(queue, possible) if check.kernel in counts]
    with tqdm(checks, unit="check", leave=False) as progress:
        for case, kernel, run in progress:
            progress.set_description(f"{kernel}, {case}")  # what is left if a driver crashes
            counts[kernel] += 1
            try:
                run()
            except Exception as error:  # whatever a driver raises belongs in the report
                failures.append(Failure(kernel, case, _shareable(error)))
    failures += [
        Failure(kernel, "every case", "it refused them all, and so is untested")
        for kernel, count in counts.items()
        if not count
    ]
    seconds = round(time.perf_counter() - start, 1)
    return CheckReport(_versions(), device, counts, failures, skipped, seconds)


def _shareable(error: Exception) -> str:
    return _FOLDERS.sub(".../", f"{type(error).__name__}: {error}")[:_LONGEST_MESSAGE]


def _versions() -> dict[str, str]:
    installed = {name: list(metadata.distributions(name=name)) for name in _PACKAGES}
    return {
        "syclprims": sp.__version__,
        **{name: found[0].version for name, found in installed.items() if found},
        "Python": platform.python_version(),
        platform.system(): platform.release(),
    }
