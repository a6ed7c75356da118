"""A pytest plugin that runs each test inside `fuse`. It is meant for dpnp's own tests:

PYTHONPATH=tests python -m pytest -c /dev/null -p support.inside_fuse --pyargs dpnp.tests
"""

import random
from unittest import mock

import pytest

import syclprims as sp

# isort: split
from support.garbage import lend_only_garbage

from syclprims._tracing.tape import Tape


def pytest_addoption(parser):
    parser.addoption("--plainly", action="store_true", help="run them as they are")
    parser.addoption("--draw", type=int, nargs=2, metavar=("COUNT", "SEED"), help="run only some")


def pytest_configure():
    lend_only_garbage()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if draw := config.getoption("draw"):
        items[:] = random.Random(draw[1]).sample(items, min(draw[0], len(items)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if not item.config.getoption("plainly"):
        item.runtest = sp.fuse(item.runtest)
    with mock.patch.object(Tape, "seal", autospec=True, side_effect=Tape.seal) as seal:
        try:
            return (yield)
        finally:
            item.user_properties.append(("batches", seal.call_count))
