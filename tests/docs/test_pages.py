"""Runs the examples in the README and the manual.

A page's `python` blocks run in order, as one script. A `text` block right after one is what it
prints, where `...` stands for anything. A block after the line `<!-- not run -->` is left out.
"""

import code
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
TUTORIALS = ROOT / "docs/tutorials"
MPI = TUTORIALS / "mpi.md"
SPEED_UP = TUTORIALS / "speed-up.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

_FENCE = re.compile(r"^(<!-- not run -->\s+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_OUTPUT = re.compile(r"\s+```text\n(.*?)\n```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    line: int
    source: str
    output: str | None


def blocks_of(page, language="python"):
    text = page.read_text(encoding="utf-8")
    return [
        Block(text.count("\n", 0, fence.start(3)), fence[3], output and output[1])
        for fence in _FENCE.finditer(text)
        if fence[2] == language and not fence[1]
        for output in [_OUTPUT.match(text, fence.end())]
    ]


def script_of(blocks):
    """The blocks at their lines in the page, so that a traceback points there."""
    script = ""
    for block in blocks:
        script += "\n" * (block.line - script.count("\n")) + block.source
    return script


def assert_prints(blocks, printed):
    position = 0
    for block in filter(lambda block: block.output, blocks):
        pattern = ".*?".join(map(re.escape, block.output.split("...")))
        found = re.compile(f"^{pattern}$", re.MULTILINE | re.DOTALL).search(printed, position)
        assert found, f"line {block.line} promises\n{block.output}\nbut got\n{printed[position:]}"
        position = found.end()


def each(pages):
    """dpnp's oneMKL refuses the Level Zero double, so pages that use it run only once."""
    uses = {page: re.search(r" @ |dpnp\.fft", script_of(blocks_of(page))) for page in pages}
    marks = {page: [pytest.mark.once] * bool(uses[page]) for page in pages}
    return pytest.mark.parametrize(
        "page", [pytest.param(p, id=str(p.relative_to(ROOT)), marks=marks[p]) for p in pages]
    )


@pytest.mark.slow
@each([page for page in PAGES if blocks_of(page) and page != MPI])
def test_examples_run_and_print_what_the_page_says(page, run, require_module, tmp_path):
    blocks = blocks_of(page)
    script = script_of(blocks)
    if "matplotlib" in script:
        require_module("matplotlib", "docs")
    (tmp_path / page.name).write_text(script, encoding="utf-8")

    assert_prints(blocks, run(sys.executable, tmp_path / page.name))

    for picture in re.findall(r'savefig\("(.+?)"', script):
        assert (run.folder / picture).stat().st_size
        assert f"images/{picture})" in page.read_text(encoding="utf-8")


@pytest.mark.once
@each(sorted(TUTORIALS.glob("*.md")))
def test_tutorials_can_be_pasted_at_the_prompt(page):
    """There a blank line ends a function or a loop, and only a blank line does."""
    blocks, errors = blocks_of(page), []
    prompt = code.InteractiveConsole()
    prompt.runcode = lambda compiled: None
    prompt.showsyntaxerror = lambda *args, **kwargs: errors.append(sys.exception())
    for block in blocks:
        for line in [*block.source.splitlines(), ""]:
            prompt.push(line)
    assert blocks
    assert not errors


@pytest.mark.slow
@pytest.mark.once
def test_the_mpi_tutorial_on_two_ranks(run, require_module, require_program):
    require_program("mpiexec", "mpich")
    require_module("mpi4py", "mpi")
    (run.folder / "columns.py").write_text(script_of(blocks_of(MPI)), encoding="utf-8")
    [launch] = [block for block in blocks_of(MPI, "sh") if block.source.startswith("mpiexec -n 2")]
    assert launch.output
    assert_prints([launch], run(*shlex.split(launch.source)))


@pytest.mark.slow
@pytest.mark.once
def test_the_tutorials_commands(run):
    commands = [
        block
        for page in sorted(TUTORIALS.glob("*.md"))
        for block in blocks_of(page, "sh")
        if block.source.startswith("syclprims ") and page != SPEED_UP
    ]
    assert commands
    for command in commands:
        assert_prints([command], run(*shlex.split(command.source)))


@pytest.mark.slow
@pytest.mark.once
def test_the_slow_script_is_profiled_and_mended(run):
    [script] = re.findall(r"<!-- not run -->\s+```python\n(.*?)```", SPEED_UP.read_text(), re.S)
    [change] = blocks_of(SPEED_UP, "diff")
    old, new = [line[1:] for line in change.source.splitlines()]
    slow_line = script.splitlines().index(old) + 1
    commands = blocks_of(SPEED_UP, "sh")
    for command in commands:
        is_mended = command.line > change.line
        (run.folder / "heat.py").write_text(script.replace(old, new) if is_mended else script)
        if "--profile" in command.source:
            table = run(*shlex.split(command.source), stream="stderr")
            assert table.splitlines()[1].startswith(f"heat.py:{slow_line} ")
            assert command.output.splitlines()[1].startswith(f"heat.py:{slow_line} ")
        else:
            steps, _ = run(*shlex.split(command.source)).splitlines()
            assert steps == command.output.splitlines()[0]
    assert [command.line > change.line for command in commands] == [False, False, True]


@pytest.mark.once
def test_a_wrong_promise_is_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nprint(16)\n```\n\n```text\n6\n```\n\n<!-- not run -->\n```python\nno\n```\n"
    )
    assert script_of(blocks_of(page)) == "\nprint(16)\n"
    assert_prints(blocks_of(page), "6\n")
    with pytest.raises(AssertionError, match="promises"):
        assert_prints(blocks_of(page), "16\n")
