"""The label model's methods that give guarantees. Each imports its work on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._game.options import Options
from .._model.state import HasState

if TYPE_CHECKING:
    from .certificate import Certificate


class GuaranteeMethods(HasState):
    def certify(
        self,
        L: Any,
        L_dev: Any = None,
        Y_dev: Any = None,
        delta: float = 0.1,
        *,
        Y: Any = None,
        confidence: float | None = None,
        held_out: bool = False,
    ) -> Certificate:
        """Bound the share of the unlabeled rows of `L` that are wrong, with probability 1 - delta.

        The labeled rows come as `L_dev` with `Y_dev`, or as `Y` on some rows of `L`. They may be
        those used in `fit`. They must be a random sample, and the sources must not have been
        written from them. With `confidence`, the rows at least that sure get a bound of their own.
        `held_out=True` states that no fit has seen these labels, and gives a tighter bound.
        """
        from .procedure import certify

        state, data = self._fitted, (L, L_dev, Y_dev, Y)
        settings = delta, confidence, Options.of(self), held_out
        return certify(state.fit, *data, *settings, state.evidence)
