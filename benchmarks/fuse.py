"""Times the programs of programs.py under `fuse`, beside dpnp, NumPy, PyTorch and torch.compile.

    python benchmarks/fuse.py [PROGRAM ...] [--seed N] [--json FILE]
    python benchmarks/fuse.py --export FILE --millions 64     records them for gpu.py

A time is that of a whole warm call, with its Python, until the device has finished.
"""

import argparse
import functools
import importlib
import json
import pickle
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from programs import PROGRAMS, Input, inputs_of, torch_as_numpy
from recorder import recorded
from recordings import Recording, program_table, require_close, results_of

import syclprims as sp
from syclprims._runtime.sycl.backend import open_queue
from syclprims._tools.bench.report import OURS, Measurement, Report, markdown_table
from syclprims._tools.bench.timing import best_times

dpnp = importlib.import_module("dpnp")  # after syclprims, which lets it find the CPU

_SMALL_SAMPLES, _CALLS_IN_A_TURN = 1500, 50
_SMALL_CALLS = {
    "`x + x`": lambda x: x + x,
    "`x * 2`": lambda x: x * 2,
    "`(x * x).sum()`": lambda x: (x * x).sum(),
    "`exp(-x * x / 2) + 1`": lambda x: dpnp.exp(-x * x / 2) + 1,
    "`cumsum(sort(x))`": lambda x: dpnp.cumsum(dpnp.sort(x)),
    "`ldexp(x, 2)`, which doesn't fuse": lambda x: dpnp.ldexp(x, 2),
}

PEERS = ("dpnp", "NumPy", "PyTorch", "torch.compile")


def time_program(name: str, seed: int, elements: int, peers: list[str]) -> Measurement:
    queue, function = open_queue(), PROGRAMS[name].function
    inputs = inputs_of(name, seed, elements)
    host = [each.values(k) for k, each in enumerate(inputs)]

    def on_device(run: Any) -> Any:
        arrays = [dpnp.asarray(values) for values in host]
        return lambda: (run(dpnp, *arrays), queue.wait())[0]

    calls = {OURS: on_device(sp.fuse(function)), "dpnp": on_device(function)}
    calls["NumPy"] = functools.partial(function, np, *[values.copy() for values in host])
    require_close(name, [x.asnumpy() for x in results_of(calls[OURS]())], calls["NumPy"]())
    for peer in [each for each in PEERS[2:] if each in peers]:
        torch = importlib.import_module("torch")
        torch.compiler.reset()  # or, after eight programs, it would run the rest uncompiled
        run = functools.partial(function, torch_as_numpy(torch))
        run = torch.compile(run, dynamic=False) if peer == "torch.compile" else run
        calls[peer] = functools.partial(run, *[torch.from_numpy(x.copy()) for x in host])
        calls[peer]()
    launches = sp.explain(sp.fuse(function), dpnp, *map(dpnp.asarray, host)).launches
    seconds = best_times({peer: calls[peer] for peer in (OURS, *peers)})
    shapes = " ".join(dict.fromkeys("x".join(map(str, each.shape)) for each in inputs))
    return Measurement(name, shapes, " ".join(entry for entry, _, _ in launches), 0, seconds)


def print_overheads() -> None:
    """The median time of a warm call on 16 elements, and its wait.

    The two versions take turns of many calls, as one of dpnp's leaves work for the next call.
    """
    queue, x, lines = open_queue(), dpnp.linspace(1, 2, 16, dtype="f4"), []
    for text, function in _SMALL_CALLS.items():
        versions, times = [function, sp.fuse(function)], ([], [])
        for turn in range(2 * _SMALL_SAMPLES):
            which = turn // _CALLS_IN_A_TURN % 2
            start = time.perf_counter()
            versions[which](x)
            queue.wait()
            times[which].append(time.perf_counter() - start)
        plain, fused = map(statistics.median, times)
        lines.append(
            [text, f"{plain * 1e6:.0f} us", f"{fused * 1e6:.0f} us", f"{fused / plain:.2f}"]
        )
    print(markdown_table(["Function", "Plain", "Fused", "Ratio"], lines))


def exported(name: str, seed: int, elements: int) -> tuple[list[Input], Recording]:
    """No program branches on its data, so it is recorded on arrays that hold nothing."""
    inputs = inputs_of(name, seed, elements)
    arrays = [dpnp.empty(each.shape, dtype=each.dtype) for each in inputs]
    return inputs, recorded(functools.partial(PROGRAMS[name].function, dpnp), arrays)


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=", ".join(PROGRAMS))
    parser.add_argument("--seed", type=int, default=0, help="of the shapes")
    parser.add_argument("--millions", type=float, default=4, help="of elements of work, about")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--export", type=Path, metavar="FILE", help="record, and time nothing")
    parser.add_argument("--small", action="store_true", help="time the fixed cost of a call")
    arguments = parser.parse_args()
    if arguments.small:
        print_overheads()
        return
    if unknown := set(arguments.programs) - set(PROGRAMS):
        parser.error(f"there is no program {unknown.pop()}")
    names, drawn = (
        arguments.programs or list(PROGRAMS),
        (arguments.seed, int(arguments.millions * 1e6)),
    )
    if arguments.export:
        arguments.export.write_bytes(pickle.dumps({name: exported(name, *drawn) for name in names}))
        return

    rows = []
    for name in names:
        rows.append(time_program(name, *drawn, arguments.peers))
        print(f"{len(rows)}/{len(names)} {name:<20}", file=sys.stderr, end="\r")
    modules = [name for name in ("dpnp", "numpy", "torch") if name in sys.modules]
    versions = {name: str(sys.modules[name].__version__) for name in modules}
    report = Report(open_queue().facts.name, versions, 0, rows)
    print(f"\n{program_table(report)}")
    if arguments.json:
        arguments.json.write_text(json.dumps(report.as_json(), indent=1) + "\n")


if __name__ == "__main__":
    main()
