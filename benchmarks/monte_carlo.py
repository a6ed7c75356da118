"""Times a Monte Carlo option on `sp.default_rng` on an OpenCL GPU, beside CuPy on the same card.

    python benchmarks/monte_carlo.py --export FILE      where dpnp runs
    python benchmarks/monte_carlo.py FILE               on the GPU

idioms.py times the same program on a CPU.
"""

import argparse
import importlib
import pickle
from pathlib import Path
from typing import Any

import numpy as np

import syclprims as sp

PATHS, DTYPES = 100_000_000, ("float32", "float64")


def option(np: Any, rng: Any, paths: int, dtype: Any) -> Any:
    """The mean payoff of a European call."""
    return np.maximum(100 * np.exp(0.03 + 0.2 * rng.standard_normal(paths, dtype)) - 105, 0).mean()


def export(path: Path) -> None:
    import dpnp
    from recorder import recorded

    def recording(dtype: str) -> Any:
        rng = sp.default_rng(0, like=(unused := dpnp.ones(1)))
        return recorded(lambda _: option(dpnp, rng, PATHS, dtype), [unused])

    path.write_bytes(pickle.dumps({dtype: recording(dtype) for dtype in DTYPES}))


def time_on_gpu(dtype: str, recording: Any) -> None:
    from gpu import cuda_seconds, opencl_seconds
    from opencl_backend import OpenCLQueue, first_gpu

    queue, (torch, cupy) = OpenCLQueue(first_gpu()), map(importlib.import_module, ("torch", "cupy"))
    with queue.recording() as replay:
        (price,) = recording.replay(queue, [np.ones(1)])
    ours, rng = opencl_seconds(replay), cupy.random.default_rng(0)
    if abs(queue.download(price) / float(option(cupy, rng, PATHS, dtype)) - 1) > 0.002:
        raise SystemExit("the prices differ")
    # CuPy has two generators, and the faster counts.
    peers = rng, cupy.random.RandomState(0)
    theirs = min(cuda_seconds(torch, lambda x=x: option(cupy, x, PATHS, dtype)) for x in peers)  # type: ignore[misc]
    print(f"{queue.device.name}, {dtype}: {ours * 1e3:.2f} ms, {theirs / ours:.1f}x CuPy")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("--export", action="store_true")
    options = parser.parse_args()
    if options.export:
        export(options.file)
    else:
        for each in pickle.loads(options.file.read_bytes()).items():
            time_on_gpu(*each)
