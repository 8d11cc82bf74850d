"""The label model's methods that give guarantees. Each imports its work on first use."""

from __future__ import annotations

import copy
from collections.abc import Hashable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Self

from .._game.options import Options
from .._model.fitting import Fit
from .._model.state import HasState
from .._utils.checks import check_between

if TYPE_CHECKING:
    from .certificate import Certificate
    from .pool import Pool
    from .triage import Triage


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
        sample_weight: Any = None,
    ) -> Certificate:
        """Bound the share of the unlabeled rows of `L` that are wrong, with probability 1 - delta.

        The labeled rows come as `L_dev` with `Y_dev`, or as `Y` on some rows of `L`. They may be
        those used in `fit`. They must be a random sample, and the sources must not have been
        written from them. A row of `L_dev` without a label counts as a mistake. `sample_weight`
        says how many rows each row of `L` stands for.

        A model cannot be tested on labels that it has seen, so a refit on part of them is tested on
        the rest. The bounds are for the result's `model` and `labels`, and `own_error_bound` is for
        this model. `held_out=True` states that no fit has seen these labels, and tests this model.
        With `confidence`, the rows at least that sure get a bound of their own.
        """
        from .certificate import certify

        if confidence is not None:
            check_between("confidence", confidence, 0, 1)
        pool = self._pool(L, L_dev, Y_dev, Y, sample_weight, delta, held_out)
        return certify(pool, delta, confidence, Options.of(self), self._with_fit)

    def triage(
        self,
        L: Any,
        L_dev: Any = None,
        Y_dev: Any = None,
        precision: float = 0.95,
        delta: float = 0.1,
        *,
        Y: Any = None,
        label: Hashable | None = None,
        held_out: bool = False,
        sample_weight: Any = None,
    ) -> Triage:
        """Accept as many unlabeled rows of `L` as can be vouched for at this `precision`.

        With probability 1 - delta, at least that share of the result's `labels` are right on its
        `accepted` rows. With `label`, only rows of that class are accepted. The other arguments
        are as for `certify`.
        """
        from .triage import triage

        check_between("precision", precision, 0, 1)
        pool = self._pool(L, L_dev, Y_dev, Y, sample_weight, delta, held_out)
        return triage(pool, precision, delta, label)

    def class_shares(
        self,
        L: Any,
        L_dev: Any = None,
        Y_dev: Any = None,
        delta: float = 0.1,
        *,
        Y: Any = None,
        held_out: bool = False,
        sample_weight: Any = None,
    ) -> Any:
        """A frame of each class's share of all the rows, labeled or not: estimate, lower, upper.

        Each interval holds with probability 1 - delta. The arguments are as for `certify`.
        """
        from .by_class import class_shares

        return class_shares(self._pool(L, L_dev, Y_dev, Y, sample_weight, delta, held_out), delta)

    def class_report(
        self,
        L: Any,
        L_dev: Any = None,
        Y_dev: Any = None,
        delta: float = 0.1,
        *,
        Y: Any = None,
        held_out: bool = False,
        sample_weight: Any = None,
    ) -> Any:
        """A frame of the precision and recall of `predict` by class, on the unlabeled rows of `L`.

        Each interval holds with probability 1 - delta. The arguments are as for `certify`.
        """
        from .by_class import class_report

        return class_report(self._pool(L, L_dev, Y_dev, Y, sample_weight, delta, held_out), delta)

    def _pool(self, *arguments: Any) -> Pool:
        from .pool import read_pool

        return read_pool(self._fitted, *arguments)

    def _with_fit(self, fit: Fit) -> Self:
        """A copy of this model that holds `fit`. A refit has the default settings."""
        twin, state = copy.copy(self), self._fitted
        twin._state = replace(state, fit=fit, evidence=None)
        return twin if fit is state.fit else twin.set_params(**asdict(Options()))
