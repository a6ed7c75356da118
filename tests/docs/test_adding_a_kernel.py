"""The kernel and the operation of adding-a-kernel.md work as the page gives them."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.views import assert_same, put

import syclprims as sp
from syclprims import selector
from syclprims._dispatch.plan_cache import plans
from syclprims._ir import sources

PAGE = (Path(__file__).parents[2] / "docs/adding-a-kernel.md").read_text(encoding="utf-8")
X = np.arange(15, dtype="f4").reshape(3, 5)


@pytest.fixture
def added(monkeypatch):
    """What the page's Python defines, with its .cl files and its VARIANTS registered."""
    files = {name: text for text, name in re.findall(r"```c\n(// (\S+): .*?)```", PAGE, re.DOTALL)}
    read, names = sources.kernel_file, {"__name__": __name__}
    monkeypatch.setattr(sources, "kernel_file", lambda name: files.get(name) or read(name))
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(block, names)
        monkeypatch.setattr(selector, "VARIANTS", (*selector.VARIANTS, *names["VARIANTS"]))
    yield names
    plans.clear()


def test_the_kernel_serves_copies_gathers_and_snippets(added):
    x, kernel = put(X), "map_pairs"
    assert_same(sp.tile(x, (3, 1), kernel=kernel), np.tile(X, (3, 1)))
    assert_same(sp.gather(x, [4, 0, 1], 1, kernel=kernel), X[:, [4, 0, 1]])
    assert_same(sp.ElementwiseKernel("T x", "T y", "y = x * x")(x.T, kernel=kernel), X.T * X.T)


def test_the_new_kind_of_operation_runs_and_explains_itself(added):
    assert_same(added["reverse_rows"](put(X).T), X.T[:, ::-1])
    why = sp.explain(added["reverse_rows"], put(X))
    assert (why.key[0], why.candidates) == ("reverse", ("reverse_general",))
