"""Imports point one way, and only the SYCL backend touches dpctl."""

import ast
from collections import Counter
from pathlib import Path

import pytest

import syclprims

ROOT = Path(syclprims.__file__).parent
MODULES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_text()) for path in ROOT.rglob("*.py")
}
# From the bottom up. A module may import its own layer and those before it.
LAYERS = [
    *("_errors", "_cache", "_ir", "_explanation", "_variants", "selector", "_runtime", "_compiler"),
    *("_dispatch", "_tracing", "_ops", "_snippets", "_custom", "_dpnp", "__init__", "_tools"),
    *("_public", "__main__"),
]
DPCTL_ATTRIBUTES = {
    "usm_data",
    "usm_type",
    "sycl_queue",
    "sycl_device",
    "sycl_context",
    "get_array",
}


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would get past these tests"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer_of(name):
    """Of a file, or of a dotted name without the package's. Public names are in __init__."""
    first = name.replace("/", ".").split(".")[0]
    return LAYERS.index(first if first in LAYERS else "__init__")


def upward_imports(path, tree):
    ours = (name.partition(".")[2] for name in imports(tree) if name.startswith("syclprims"))
    return [name for name in ours if layer_of(name) > layer_of(path)]


def uses_of_dpctl(tree):
    names = {getattr(node, "attr", None) or getattr(node, "arg", None) for node in ast.walk(tree)}
    return sorted(names & DPCTL_ATTRIBUTES) + [n for n in imports(tree) if n.startswith("dpctl")]


def test_every_module_is_in_a_layer():
    assert {path.split("/")[0].removesuffix(".py") for path in MODULES} == set(LAYERS)


def test_imports_point_down():
    found = {path: upward_imports(path, tree) for path, tree in MODULES.items()}
    assert {path: names for path, names in found.items() if names} == {
        "__init__.py": ["_public.*"]  # for type checkers
    }


def test_no_two_classes_share_a_name():
    nodes = [node for tree in MODULES.values() for node in tree.body]
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_the_runtime_knows_no_kernel():
    runtime = (tree for path, tree in MODULES.items() if path.startswith("_runtime/"))
    planning = ("syclprims._variants", "syclprims.selector")
    assert not [name for tree in runtime for name in imports(tree) if name.startswith(planning)]


def test_nothing_outside_the_runtime_touches_a_dpctl_object():
    outside = {path: tree for path, tree in MODULES.items() if not path.startswith("_runtime/")}
    assert not {path: uses for path, tree in outside.items() if (uses := uses_of_dpctl(tree))}


@pytest.mark.parametrize("code", ["import dpctl.memory", "x.usm_data", "f(x, sycl_queue=q)"])
def test_a_planted_use_of_dpctl_is_found(code):
    assert uses_of_dpctl(ast.parse(code))


@pytest.mark.parametrize("code", ["from syclprims._ops import copies", "import syclprims as sp"])
def test_a_planted_upward_import_is_found(code):
    assert upward_imports("_dispatch/calls.py", ast.parse(code))


def test_only_one_folder_knows_the_system():
    own = {"fcntl", "msvcrt", "resource", "winreg", "platform", "register_at_fork", "geteuid"}
    for path, tree in MODULES.items():
        if not path.startswith(("_runtime/systems/", "_tools/selftest/", "_tools/bench/")):
            assert not own & {*imports(tree), *(getattr(x, "attr", "") for x in ast.walk(tree))}, (
                path
            )


def test_both_systems_have_the_same_names():
    def names(module):
        nodes = MODULES[f"_runtime/systems/{module}.py"].body
        targets = [y for x in nodes for y in getattr(x, "targets", [getattr(x, "target", x)])]
        found = {getattr(y, "name", None) for y in targets if isinstance(y, ast.FunctionDef)}
        found |= {
            x.id
            for y in targets
            if isinstance(y, ast.expr)
            for x in ast.walk(y)
            if hasattr(x, "id")
        }
        return {name for name in found if not name.startswith("_")}

    assert names("linux") == names("windows") > {"CLANG", "crash_of"}
