"""Code that is in no function: what a wait launches, what stays put off, and `%%fuse`."""

import dpnp
import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from support.fusing import floats, noting
from support.replays import counting
from traitlets.config import Config

import syclprims as sp
from syclprims._dpnp.top_level import fusing
from syclprims._runtime.sycl.private import data_of
from syclprims._tracing.placeholders import current_data, is_raw
from syclprims._tracing.state import thread

HUGE = 200_000
"""No device has the memory for a square of this side."""


def is_done(array):
    return is_raw(current_data(array))


WAITS = [
    lambda x: x.sycl_queue.wait(),
    lambda x: x.sycl_queue.submit_barrier().wait(),
    dpnp.synchronize_array_data,
]


@pytest.mark.parametrize("wait", WAITS)
@pytest.mark.parametrize("is_cut_first", [False, True])
def test_a_wait_is_for_every_result_but_for_no_intermediate(wait, is_cut_first):
    x = dpnp.asarray(floats(700))
    with fusing(keeps_results=False):
        intermediate = x[:, None] - x
        results = [intermediate.sum(axis=0), x[:, None] * x, dpnp.sort(x), x[x > 0]]
        results.append(results[1][0, 0] * 2)
        if is_cut_first:
            float(x.sum())
            assert not is_done(results[1])
        wait(x)
        assert all(map(is_done, results))
        with noting("submit") as launches:
            wait(x)
        assert not launches
        assert not is_done(intermediate)
    host = x.asnumpy()
    np.testing.assert_array_equal(intermediate.asnumpy(), host[:, None] - host)
    np.testing.assert_array_equal(results[1].asnumpy(), host[:, None] * host)


def test_a_broadcast_that_cannot_fit_is_never_made():
    with fusing(keeps_results=True):
        x = dpnp.arange(HUGE, dtype="f4") + 1
        gaps = x[:, None] - x
        x.sycl_queue.wait()
        x.get_array()[:] = 0  # which no guard can tell from any other write
        squares = gaps**2
        assert float(squares[:3, :3].sum()) == 12
    assert not is_done(gaps)


@pytest.mark.replays
def test_a_fused_function_is_replayed_whole_unless_it_needs_what_is_put_off():
    @sp.fuse
    def advance(u):
        for _ in range(1500):
            u *= 0.5
            u += 1

    with fusing(keeps_results=False), counting() as replays:
        u = dpnp.zeros(8, dtype="f4")
        for _ in range(4):
            advance(u)
            u -= 2
        x = dpnp.arange(HUGE, dtype="f4")
        corner = sp.fuse(lambda gaps: gaps[:2, :2].max())(x[:, None] - x)
        assert type(data_of(corner)).__name__ == "Pending"
    assert (replays.call_count, float(u.max()), float(corner)) == (2, 0, 1)


@pytest.fixture
def shell():
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config)
    shell.run_cell("%load_ext syclprims\nimport dpnp, syclprims as sp").raise_error()
    yield shell
    shell.reset()
    shell.restore_sys_module_state()


def test_a_cell_is_fused_and_shows_its_last_value(shell):
    cell = f"%%fuse\nx = dpnp.arange({HUGE}.0)\ngaps = x[:, None] - x\nint(gaps[:3, :3].max())"
    assert shell.run_cell(cell).result == 2
    assert shell.run_cell("x[5].item()").result == 5
    assert shell.run_cell("%%fuse\ny = x * 2\ny;").result is None
    assert is_done(shell.user_ns["y"])
    assert shell.run_cell("%%fuse\n%time z = y + 1\nz[1].item()").result == 3
    assert thread.recorder is None


def test_a_cells_error_is_its_own_and_what_came_before_it_counts(shell):
    with capture_output() as printed:
        done = shell.run_cell("%%fuse\n\nx = dpnp.ones(3) * 2\nx + dpnp.ones(4)\nx = None")
    assert isinstance(done.error_in_exec, ValueError)
    assert "line 4" in printed.stdout
    assert (thread.recorder, shell.user_ns["x"].tolist()) == (None, [2, 2, 2])
    with capture_output() as printed:
        assert not shell.run_cell("%%fuse --strict\npass").success
    assert "takes no arguments" in printed.stderr


def test_a_profile_in_a_cell_is_a_table_with_the_cells_lines(shell):
    cell = "%%fuse\nwith sp.profile() as report:\n    y = dpnp.sin(dpnp.arange(1e5))\nreport"
    report = shell.run_cell(cell).result
    assert [each.line for each in report.lines if each.kernels] == [3]
    formatter = shell.display_formatter.formatters["text/html"]
    formatter.enabled = True
    assert "<code>y = dpnp.sin(dpnp.arange(1e5))</code>" in formatter(report)
