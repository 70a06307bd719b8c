import pytest

from bayes_uq.methods import registry


@pytest.fixture(autouse=True)
def own_methods_are_forgotten(monkeypatch):
    monkeypatch.setattr(registry, "METHODS", dict(registry.METHODS))
