import pytest


@pytest.fixture
def no_dual(monkeypatch):
    """The LP route must then end the game by itself."""

    def refuse(*args):
        raise AssertionError("the dual was called")

    for name in ("solve_dual", "solve_in_rounds"):
        monkeypatch.setattr(f"snorkel_amcl._game.solvers.game.{name}", refuse)
