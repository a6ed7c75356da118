"""`syclprims run script.py`, beside `python script.py`."""

import json
import os
import subprocess
import sys
import textwrap

import pytest
from support.systems import needs_linux

pytestmark = pytest.mark.once


@pytest.fixture
def run(tmp_path):
    (tmp_path / "my scripts").mkdir()
    (tmp_path / "my scripts/neighbour.py").write_text("NAME = 'beside the script'")

    def run(source, *arguments, command=("-m", "syclprims", "run"), encoding="utf-8"):
        (tmp_path / "my scripts/job.py").write_bytes(textwrap.dedent(source).encode(encoding))
        line = [sys.executable, *command, "my scripts/job.py", *arguments]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        return done.returncode, done.stdout, done.stderr

    return run


SURROUNDINGS = """
    import atexit, pickle, sys, neighbour
    class Point: ...
    print(__name__, __file__, __spec__, __package__, __doc__, type(__loader__), sorted(globals()))
    print(sys.argv, sys.path[0], neighbour.NAME, "numpy" in sys.modules, "é")
    atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Point())))))
"""
SCRIPTS = {
    "exit status": "import sys; sys.exit(7)",
    "exit message": "raise SystemExit('no input')",
    "syntax error": "x = (1,\ny = 2",
    "warning": "import warnings; warnings.warn('old')",
    "chained error": "try:\n    open('absent')\nexcept OSError as e:\n    raise KeyError(1) from e",
    "group": "try:\n    1 / 0\nexcept Exception as e:\n    raise ExceptionGroup('all', [e])",
    "own hook": "import sys; sys.excepthook = lambda *x: print(x[2].tb_lineno)\n1 / 0",
    "ctrl-c": "import signal\ntry:\n    signal.raise_signal(signal.SIGINT)\nfinally:\n    print(1)",
}


@pytest.mark.parametrize("source", SCRIPTS.values(), ids=SCRIPTS)
def test_it_ends_as_in_plain_python(run, source):
    assert run(source) == run(source, command=())


@pytest.mark.parametrize("arguments", [["--profile", "-h", "a b"], ["--", "--version", "--", ""]])
def test_the_script_has_the_same_surroundings(run, arguments):
    plain = run(SURROUNDINGS, *arguments, command=())
    assert (plain[0], run(SURROUNDINGS, *arguments)) == (0, plain)


@pytest.mark.parametrize(
    ("source", "encoding"),
    [("print(ascii('é'))\r\n", "utf-8-sig"), ("# coding: latin-1\nprint(ascii('é'))", "latin-1")],
)
def test_a_file_as_editors_save_it(run, source, encoding):
    assert run(source, encoding=encoding) == (0, "'\\xe9'\n", "")


def test_the_scripts_modules_may_have_the_names_of_pythons(run, tmp_path):
    for name in ("gettext", "array"):
        (tmp_path / f"my scripts/{name}.py").write_text("NAME = 'mine'")
    (tmp_path / "my scripts/bisect").mkdir()
    source = """
        import gettext, dpnp, array, sys
        print(gettext.NAME, getattr(array, "NAME", None), dpnp.arange(3) * 2, flush=True)
        sys.stdout.close()
    """
    status, printed, table = run(source, command=("-m", "syclprims", "run", "--profile"))
    assert (status, printed) == run(source, command=())[:2]
    assert (status, printed[:4], table[:4]) == (0, "mine", "line")


def test_bad_usage(tmp_path):
    def error_of(*arguments):
        line = [sys.executable, "-m", "syclprims", *arguments]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (2, "")
        return done.stderr

    (tmp_path / "job.py").write_text("print('it ran')")
    assert "can't open the script 'absent.py': No such file" in error_of("run", "absent.py")
    assert "name a script" in error_of("run", "--profile")
    assert "absent" in error_of("run", "--trace", "absent/trace.json", "job.py")
    assert "ONEAPI_DEVICE_SELECTOR" in error_of("--device", "cpu", "run", "job.py")


def test_dpnps_error_has_its_plain_traceback_and_the_arrays_their_values(run):
    source = """
        import atexit, syclprims, dpnp
        x = dpnp.arange(3) * 2
        atexit.register(lambda: print(x))
        def add(a, b):
            return a + b
        add(x, dpnp.ones(4))
    """
    status, printed, traceback = run(source)
    assert (status, printed, traceback) == run(source, command=())
    assert (status, printed) == (1, "[0 2 4]\n")


def test_a_broadcast_of_29_gb_takes_no_memory_and_the_profile_names_its_line(run, tmp_path):
    source = """
        import syclprims as sp
        x = sp.default_rng(0).random((30_000, 8), dtype="f4")
        gaps = x[:, None] - x[:30_000]
        squares = gaps * gaps
        print(gaps.nbytes // 10**9, int(squares[:99].sum(axis=-1).argmin(axis=1)[42]))
        print(sp.memory_stats().peak_bytes < 50e6, len(sp.explain(abs, x.copy()[0] + 1).launches))
    """
    status, printed, table = run(source, command=("-m", "syclprims", "run", "--trace", "t.json"))
    assert (status, printed) == (0, "28 42\nTrue 1\n")
    assert "squares = gaps * gaps" in table
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert any("job.py:5" in x["args"]["lines"] for x in events if x.get("cat") == "kernels")


@pytest.mark.parametrize(
    "ending",
    [
        "with open('log', 'w') as log: sys.stdout = sys.stderr = log",
        "sys.stdout = None",
        "sys.stderr.close()",
        "sys.stderr = type(sys.stderr)(sys.stderr.detach())",
        "import builtins; builtins.print = None",
    ],
)
def test_a_profile_outlasts_the_scripts_streams(run, tmp_path, ending):
    command = "-m", "syclprims", "run", "--trace", "t.json"
    status, _, table = run(f"import sys, dpnp\ndpnp.arange(3)\n{ending}", command=command)
    assert (status, "job.py:2" in table) == (0, True)
    assert "job.py:2" in (tmp_path / "t.json").read_text()


@pytest.mark.parametrize(("first_closed", "has_table"), [(2, False), (3, True)])
def test_a_profile_stays_out_of_a_file_that_reuses_a_descriptor(
    run, tmp_path, first_closed, has_table
):
    source = f"""
        import os
        os.closerange({first_closed}, 64)
        data = open("data", "w")
        os.set_inheritable(data.fileno(), True)  # as C's fopen leaves it
        data.write("result")
    """
    status, _, table = run(source, command=("-m", "syclprims", "run", "--profile"))
    assert (status, "no profile" in table) == (0, has_table)
    assert (tmp_path / "data").read_text() == "result"


@needs_linux("SIGPIPE")
def test_a_profile_that_nothing_reads_loses_no_data(tmp_path):
    source = """
        import signal
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        data = open("data", "w")
        data.write("result")
    """
    (tmp_path / "job.py").write_text(textwrap.dedent(source))
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-m", "syclprims", "run", "--profile", "job.py"]
    with open(writer, "wb") as stderr:
        subprocess.run(line, cwd=tmp_path, stderr=stderr, timeout=120, check=True)
    assert (tmp_path / "data").read_text() == "result"


@pytest.mark.slow
def test_spawned_workers_find_the_script(run):
    source = """
        import multiprocessing, dpnp
        def total(n):
            return int(dpnp.arange(n).sum())
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(total(4), pool.map(total, [5]))
    """
    assert run(source) == (0, "6 [10]\n", "")
