"""What extending.md adds works as the page gives it, and architecture.md tells the truth."""

import re
from pathlib import Path

import dpnp
import numpy as np
import pytest
from recorder import recorded
from support.fusing import launches_of, same_as_plain
from support.intel_gpus import INTEL_GPUS
from support.views import assert_same, put

import syclprims as sp
from syclprims import selector
from syclprims._dispatch.plan_cache import plans
from syclprims._ir import elementwise, sources, ufuncs

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8")
X = np.arange(15, dtype="f4").reshape(3, 5)


@pytest.fixture
def added(monkeypatch):
    """What the page's Python defines, with its .cl files and its tables registered."""
    files = {name: text for text, name in re.findall(r"```c\n(// (\S+): .*?)```", PAGE, re.DOTALL)}
    read, names = sources.kernel_file, {"__name__": __name__}
    monkeypatch.setattr(sources, "kernel_file", lambda name: files.get(name) or read(name))
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(block, names)
        monkeypatch.setattr(selector, "VARIANTS", selector.VARIANTS + names.pop("VARIANTS", ()))
    for name, function in names["FUNCTIONS"].items():
        monkeypatch.setitem(ufuncs.FUNCTIONS, name, function)
    elementwise.unsupported.cache_clear()
    yield names
    plans.clear()


@pytest.mark.parametrize("dtype", ["i1", "u2", "i8"])
def test_the_elementwise_function_fuses(added, dtype):
    values = np.arange(-128, 128).astype(dtype)
    same_as_plain(lambda x: dpnp.bitwise_count(x * 3) + 1, values, launches=1)


def test_the_operation_runs_and_fuses(added):
    assert float(added["trace"](put(X))) == np.trace(X)
    same_as_plain(lambda x: added["trace"](x * 2) + 1, X, launches=1)


def test_the_kernel_serves_copies_gathers_and_snippets(added):
    x, kernel = put(X), "map_pairs"
    assert_same(sp.tile(x, (3, 1), kernel=kernel), np.tile(X, (3, 1)))
    assert_same(sp.gather(x, [4, 0, 1], 1, kernel=kernel), X[:, [4, 0, 1]])
    assert_same(sp.ElementwiseKernel("T x", "T y", "y = x * x")(x.T, kernel=kernel), X.T * X.T)


def test_the_operation_with_its_own_kernel_runs_is_recorded_and_explains_itself(added):
    assert_same(added["reverse_rows"](put(X).T), X.T[:, ::-1])
    why = sp.explain(added["reverse_rows"], put(X))
    assert (why.key[0], why.candidates) == ("reverse", ("reverse_general",))
    same_as_plain(lambda x: added["reverse_rows"](x * 2) + x, X, launches=3)


def test_the_architectures_two_calls_choose_the_kernels_that_it_names():
    arrays = [dpnp.ones((1000, 64), dtype="f4"), dpnp.arange(500)]
    for function, kernel in [
        (lambda table, ids: sp.gather(table, ids, mode="clip"), "map_packs_gpu"),
        (lambda table, ids: sp.gather(table, ids, mode="clip").sum(1) * 2, "reduce_rows_gpu"),
    ]:
        launches = launches_of(recorded(function, arrays), INTEL_GPUS["tgllp"])
        assert [launch.program.entry for launch in launches] == [kernel]
