from importlib import import_module

import pytest
from hypothesis import settings

from closedform.verification.hooks import hooks

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture
def seed():
    """One seed for the suite, so that a run repeats. `--closedform-seed=random` varies it."""
    return 1 if hooks.seed is None else hooks.seed


@pytest.fixture
def in_full(monkeypatch):
    """For tests of NUTS and the Monte Carlo check, which an exact check would cut short."""
    monkeypatch.setitem(import_module("closedform.verification.verify").DEFAULTS, "sample", "full")
