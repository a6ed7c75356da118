"""Times everyday idioms under `fuse`, each between two elementwise steps, beside NumPy.

python benchmarks/idioms.py [--megabytes 10] [--dtype float32] [--seed 0] [NAME ...]
"""

import argparse
import statistics
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from monte_carlo import option
from numpy.lib.stride_tricks import sliding_window_view

import syclprims as sp
from syclprims._tools.bench.report import markdown_table

_CALLS, _SECONDS = 50, 0.5


def _ours_or(np: Any, numpys: Any, ours: Any) -> Any:
    return numpys if np.__name__ == "numpy" else ours


def _updated(np: Any, x: Any, d: Any) -> Any:
    x[d.picks] += 1
    return x


def _refilled(np: Any, x: Any, d: Any) -> Any:
    mask = x > 1
    x[mask] = x[mask][::-1]
    return x


def _option(np: Any, x: Any, d: Any) -> Any:
    return option(np, _ours_or(np, np.random, sp).default_rng(0), x.size, x.dtype)


# By name: the input that the first step maps, and the idiom. `d` has every input.
IDIOMS: dict[str, tuple[str, Callable[[Any, Any, Any], Any]]] = {
    "sort": ("row", lambda np, x, d: np.sort(x)),
    "sort of rows": ("matrix", lambda np, x, d: np.sort(x)),
    "sort of columns": ("matrix", lambda np, x, d: np.sort(x, axis=0)),
    "argsort": ("row", lambda np, x, d: np.argsort(x, stable=True)),
    "argsort of rows": ("matrix", lambda np, x, d: np.argsort(x, stable=True)),
    "argsort(x)[:, :5]": ("matrix", lambda np, x, d: np.argsort(x)[:, :5]),
    "partition(x, 9)[9]": ("row", lambda np, x, d: np.partition(x, 9)[9]),
    "median": ("row", lambda np, x, d: np.median(x)),
    "median of rows": ("matrix", lambda np, x, d: np.median(x, axis=1)),
    "quantile": ("row", lambda np, x, d: _ours_or(np, np, sp).quantile(x, [0.05, 0.95])),
    "unique": ("labels", lambda np, x, d: np.unique(x, return_counts=True)[1]),
    "isin": ("labels", lambda np, x, d: np.isin(x, d.picks[:200] % 999)),
    "searchsorted": ("row", lambda np, x, d: np.searchsorted(d.knots, x)),
    "interp": ("row", lambda np, x, d: np.interp(x, d.knots, d.knots**2)),
    "cumsum": ("row", lambda np, x, d: np.cumsum(abs(x))),
    "cumsum of columns": ("matrix", lambda np, x, d: np.cumsum(x, axis=0)),
    "cumprod": ("matrix", lambda np, x, d: np.cumprod(1 + x / 100, axis=1)),
    "x[mask]": ("row", lambda np, x, d: x[x > 1]),
    "x[mask].mean(axis=0)": ("matrix", lambda np, x, d: x[x[:, 0] > 1].mean(axis=0)),
    "x[mask] = y": ("row", _refilled),
    "nonzero": ("matrix", lambda np, x, d: np.nonzero(x > 2)[1]),
    "x[i] += 1": ("row", _updated),
    "bincount with weights": ("labels", lambda np, x, d: np.bincount(x, d.row[: x.size])),
    "histogram": ("row", lambda np, x, d: np.histogram(x, 50, (-9, 9))[0]),
    "nanmax": ("gaps", lambda np, x, d: np.nanmax(x, axis=0)),
    "nanstd": ("gaps", lambda np, x, d: np.nanstd(x, axis=1)),
    "nanmedian": ("gaps", lambda np, x, d: np.nanmedian(x, axis=1)),
    "average": ("matrix", lambda np, x, d: np.average(x, axis=0, weights=abs(d.matrix))),
    "select": ("row", lambda np, x, d: np.select([x < 0, x > 2], [-x, x * x], 0.5)),
    "isclose": ("row", lambda np, x, d: np.isclose(x, d.row, atol=0.5)),
    "convolve": ("row", lambda np, x, d: np.convolve(x, d.row[:7], "same")),
    "correlate": ("row", lambda np, x, d: np.correlate(x, d.row[:31])),
    "moving maximum": (
        "row",
        lambda np, x, d: _ours_or(np, sliding_window_view, sp.sliding_windows)(x, 9).max(-1),
    ),
    "corrcoef": ("matrix", lambda np, x, d: np.corrcoef(x.reshape(10, -1))),
    "vecdot": ("matrix", lambda np, x, d: np.vecdot(x, d.matrix)),
    "einsum of pairs": ("points", lambda np, x, d: np.einsum("ij,ij->i", x, d.points)),
    "cross": ("points", lambda np, x, d: np.cross(x, d.points)),
    "points @ rotation": ("points", lambda np, x, d: x @ d.points[:3]),
    "points.T @ points": ("points", lambda np, x, d: x.T @ d.points),
    "batched 4x4 products": ("stack", lambda np, x, d: x @ d.stack),
    "Monte Carlo option": ("row", _option),
}


def inputs(nbytes: float, dtype: str, seed: int) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    columns = 10 * int(random.integers(10, 100))
    size = int(nbytes) // np.dtype(dtype).itemsize // (48 * columns) * 48 * columns
    row = random.standard_normal(size).astype(dtype)
    shapes = {"matrix": (-1, columns), "points": (-1, 3), "stack": (-1, 4, 4)}
    return {
        "row": row,
        **{name: row.reshape(shape) for name, shape in shapes.items()},
        "gaps": np.where(random.random(size) < 0.05, np.nan, row).reshape(-1, columns),
        "labels": random.integers(0, 1000, row.nbytes // 8),
        "picks": random.permutation(size)[: size // 4],
        "knots": np.sort(row[:300]),
    }


def program(name: str, np: Any, arrays: dict[str, Any]) -> Callable[[], Any]:
    first, idiom = IDIOMS[name]
    return lambda: idiom(np, arrays[first] * 2 + 1, SimpleNamespace(**arrays)) * 2


def seconds(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 3 or (len(times) < _CALLS and sum(times) < _SECONDS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(name: str, on_host: dict[str, Any]) -> tuple[float, float]:
    """Our time, and NumPy's."""
    import dpnp

    arrays = {key: dpnp.asarray(values) for key, values in on_host.items()}
    numpys, ours = program(name, np, on_host), sp.fuse(program(name, dpnp, arrays), strict=True)
    got, wanted = ours().asnumpy(), numpys()
    if got.shape != wanted.shape or np.abs(got - wanted).mean() > 0.01 * np.abs(wanted).mean():
        raise SystemExit(f"{name} gave a wrong result")
    numpys_seconds = seconds(numpys)
    time.sleep(0.1)  # the threads of NumPy's BLAS spin for a while
    return seconds(lambda: ours().sycl_queue.wait()), numpys_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--megabytes", type=float, default=10)
    parser.add_argument("--dtype", nargs="+", default=["float32", "float64"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    names, columns = options.names or [*IDIOMS], []
    for dtype in options.dtype:
        on_host = inputs(options.megabytes * 1e6, dtype, options.seed)
        times = [measure(name, on_host) for name in names]
        gains = [numpys / ours for ours, numpys in times]
        summary = statistics.geometric_mean(gains), min(gains)
        columns.append([*[f"{ours * 1e3:.1f} ms" for ours, _ in times], "", ""])
        columns.append([f"{gain:.{1 + (gain < 1)}f}x" for gain in (*gains, *summary)])
    header = ["Idiom", *[text for dtype in options.dtype for text in (dtype, "Over NumPy")]]
    rows = zip([*names, "**Geometric mean**", "**Worst**"], *columns, strict=True)
    print(markdown_table(header, [*map(list, rows)]))


if __name__ == "__main__":
    main()
