"""Times NPBench's programs under `fuse`, beside dpnp, NumPy and its texts for JAX and Numba.

    git clone https://github.com/spcl/npbench && git -C npbench checkout f2d7f27
    python benchmarks/npbench.py npbench M adi heat_3d

Ours is the program's NumPy text with dpnp imported in its place. "Recorded" is the same where it
can't be replayed. Each library gets a new process.
"""

import argparse
import functools
import importlib
import json
import math
import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from syclprims._tools.bench.report import markdown_table

_TEXTS = {
    "NumPy": "_numpy",
    "fuse": "_numpy",
    "dpnp": "_numpy",
    "Recorded": "_numpy",
    "JAX": "_jax",
    "Numba": "_numba_n",
}
_PEERS = ["Recorded", "dpnp", "JAX", "Numba"]
_WARM_CALLS, _WARM_SECONDS = 7, 4


class Timed(NamedTuple):
    first: float
    warm: float
    results: list[Any]


def _info(checkout: Path, name: str) -> Any:
    return json.loads((checkout / f"bench_info/{name}.json").read_text())["benchmark"]


class Benchmark:
    def __init__(self, checkout: Path, name: str, preset: str) -> None:
        self.info = info = _info(checkout, name)
        self._stem = checkout / "npbench/benchmarks" / info["relative_path"] / info["module_name"]
        self.values = dict(info["parameters"][preset])
        if init := info.get("init"):
            made = self.load("", init["func_name"])(*map(self.values.get, init["input_args"]))
            names = init["output_args"]
            self.values.update(zip(names, made if names[1:] else [made], strict=True))

    def load(self, suffix: str, name: str, for_dpnp: bool = False) -> Any:
        text = (path := Path(f"{self._stem}{suffix}.py")).read_text()
        if for_dpnp:  # whose `triu` takes its diagonal by name
            text = text.replace("import numpy as np", "import dpnp as np")
            text = re.sub(r"(triu\(.*), 1\)", r"\1, k=1)", text)
        exec(compile(text, path, "exec"), scope := {"__name__": "npbench"})
        return scope[name]

    def timed(self, function: Any, put: Callable[[Any], Any], wait: Callable[[Any], Any]) -> Timed:
        info, times = self.info, list[float]()
        while len(times) < 2 or (len(times) <= _WARM_CALLS and sum(times[1:]) < _WARM_SECONDS):
            given = {name: self.values[name] for name in info["input_args"]}
            given |= {name: put(given[name]) for name in info["array_args"]}
            wait(given)
            start = time.perf_counter()
            wait(returned := function(*given.values()))
            times.append(time.perf_counter() - start)
        results = [*returned] if isinstance(returned, tuple) else [returned]
        results += [given[name] for name in info.get("output_args", [])]
        on_host = [x.asnumpy() if hasattr(x, "asnumpy") else np.asarray(x) for x in results]
        return Timed(times[0], min(times[1:]), [x for x in on_host if x.dtype != object])


def time_here(checkout: Path, name: str, preset: str, library: str) -> Timed:
    benchmark = Benchmark(checkout, name, preset)
    load = functools.partial(benchmark.load, _TEXTS[library], benchmark.info["func_name"])
    if library in ("fuse", "Recorded", "dpnp"):
        sp, dpnp = map(importlib.import_module, ["syclprims", "dpnp"])
        queue = (dpnp.ones(1) + 1).sycl_queue  # dpnp's own start isn't counted
        function = program = load(True)
        if library == "Recorded":

            def function(*arguments: Any) -> Any:
                print(end="")  # which no replay may skip
                return program(*arguments)

        function = function if library == "dpnp" else sp.fuse(function)
        return benchmark.timed(function, dpnp.asarray, lambda _: queue.wait())
    if library == "JAX":
        jax = importlib.import_module("jax")
        jax.config.update("jax_enable_x64", True)
        return benchmark.timed(load(), jax.numpy.array, jax.block_until_ready)
    return benchmark.timed(load(), np.copy, lambda _: None)


def time_apart(*job: Any) -> Timed:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(time_here, job)


def measure(checkout: Path, name: str, preset: str, peers: list[str]) -> list[float]:
    """NumPy's time; each library's gain over it, but ours over dpnp; and what first calls add."""
    with tempfile.TemporaryDirectory() as os.environ["SYCLPRIMS_CACHE_DIR"]:
        numpys, ours, later = (
            time_apart(checkout, name, preset, x) for x in ("NumPy", "fuse", "fuse")
        )
    tolerance = _info(checkout, name).get("norm_error", 1e-5)  # nbody is chaotic, and has its own
    for got, want in zip(later.results, numpys.results, strict=True):
        error, size = (np.linalg.norm(np.nan_to_num(x)) for x in (got - want, want))
        if error > tolerance * size:
            raise SystemExit(f"{name} gave a wrong result")
    gains = [numpys.warm / (warm := min(ours.warm, later.warm))]
    for peer in peers:
        try:
            theirs = time_apart(checkout, name, preset, peer).warm
        except Exception:  # the suite has no such text, or the library refuses it
            theirs = math.nan
        gains.append(theirs / warm if peer == "dpnp" else numpys.warm / theirs)
    return [numpys.warm, *gains, ours.first - warm, later.first - warm]


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("preset", choices=["S", "M", "L"])
    parser.add_argument("programs", nargs="+", metavar="PROGRAM")
    parser.add_argument("--peers", nargs="*", choices=_PEERS, default=_PEERS)
    checkout, preset, names, peers = vars(parser.parse_args()).values()
    rows = [measure(checkout, name, preset, peers) for name in names]

    def line(name: str, numpys: str, gains: Any, *added: float) -> list[str]:
        texts = ["-" if math.isnan(x) else f"{float(f'{x:.{2 + (x > 1)}g}'):g}x" for x in gains]
        return [name, numpys, *texts, *([f"{x:.2f} s" for x in added] or ["", ""])]

    gains = [
        [x for x in column if not math.isnan(x)] for column in [*zip(*rows, strict=True)][1:-2]
    ]
    added = [statistics.median(column) for column in [*zip(*rows, strict=True)][-2:]]
    lines = [
        *[
            line(k, f"{x[0] * 1e3:.1f} ms", x[1:-2], *x[-2:])
            for k, x in zip(names, rows, strict=True)
        ],
        line("**Geometric mean**; median", "", map(statistics.geometric_mean, gains), *added),
        line("**Worst**", "", map(min, gains)),
    ]
    titles = ["Over dpnp" if peer == "dpnp" else peer for peer in peers]
    print(
        markdown_table(["Program", "NumPy", "`fuse`", *titles, "First call adds", "Later"], lines)
    )


if __name__ == "__main__":
    main()
