import doctest

import dpnp
import numpy as np
import pytest

import syclprims as sp


@pytest.mark.parametrize("name", sp.__all__)
def test_every_public_name_has_an_example_that_works(name, tmp_path, monkeypatch):
    monkeypatch.setenv("SYCLPRIMS_TUNING_FILE", str(tmp_path / "tuning.json"))
    imported = {"sp": sp, "dpnp": dpnp, "np": np}
    # Without a module to belong to, a class's methods are searched too.
    tests = doctest.DocTestFinder().find(getattr(sp, name), name, module=False, globs=imported)
    assert any(test.name == name and test.examples for test in tests), "it has no example"

    runner, report = doctest.DocTestRunner(verbose=False), []
    for test in tests:
        runner.run(test, out=report.append)
    assert not runner.failures, "".join(report)
