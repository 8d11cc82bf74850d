"""`AMCLLabelModel`, the replacement for Snorkel's `LabelModel`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from ._data.batches import Batches
from ._data.evidence import Evidence, FitData
from ._game.intervals.frames import to_frame
from ._game.options import Options
from ._guarantees.methods import GuaranteeMethods
from ._inputs.container import has_long_table
from ._model import source_tables
from ._model.estimator import SavedEstimator
from ._model.fitting import fit_game
from ._model.state import State
from ._predict.end_model import training_set
from ._predict.results import expectations_of
from ._reports.methods import ReportMethods
from ._snorkel import keywords as snorkel_keywords
from ._snorkel.module import TorchModule
from ._storage.files import Arrays, Header
from ._storage.models import pack_model, unpack_model
from ._utils.arrays import Array
from ._utils.progress import showing_progress


class AMCLLabelModel(GuaranteeMethods, ReportMethods, TorchModule, SavedEstimator[State]):
    """Turns weak sources' outputs into probabilistic labels, by a minimax game.

    Intervals say how each source behaves. The model is the predictor whose worst loss is least,
    over all labelings that respect them (Mazzetto, Cousins, Sam, Bach and Upfal, ICML 2021).

    Parameters
    ----------
    cardinality
        The number of classes. By default it follows from `classes`, or else from the votes.
    classes
        The classes' names, in order.
    ordinal
        Whether the classes are ratings, from the lowest to the highest. `predict` then gives the
        median, and `predict_expected` the mean.
    predictor
        "softmax": linear in the sources' outputs, under the log loss. "convex": the paper's
        AMCL-CC, a weighted mean of the sources, under the Brier loss.
    constraints
        "cells": an interval for each source, output and class. "risk": one for each source's
        Brier risk.
    intervals
        "exact" and "hoeffding" come from random labeled rows, and hold with probability 1 -
        `delta`. "estimated" needs no labels and carries no guarantee. "auto" is "exact" if there
        are random labels and a reference, and otherwise "estimated". A number is a fixed radius
        around the labeled rows' statistics. A frame like that of `get_intervals` states them, and
        so does a mapping from a source to its least accuracy, or to a (least, most) pair.
    reference
        What the loss is measured against. "estimate" plays for regret against the estimate from
        the votes, so the result is the feasible labeling nearest to it. None is the paper's game.
    solver
        "auto" and "dual" solve the game in one go. "lp" alternates with the paper's LP in cvxpy,
        keeping its replies as cuts. "subgradient" is the paper's Algorithm 1, with the same LP.
    delta
        The chance that "exact" or "hoeffding" intervals miss the true labeling.
    tol
        The duality gap to stop at, in units of the loss.
    max_iter
        The most steps to take. Each solver has its own default.
    lp_solver, lp_options
        A cvxpy solver's name, and its settings. By default the LP goes to SciPy's HiGHS.
    verbose
        False hides the progress bar of long fits.
    device
        Accepted as Snorkel accepts it. The work is always done on the CPU.

    Examples
    --------
    >>> L = np.array([[0, 0, -1], [-1, 1, 1], [1, 1, 0], [-1, -1, -1]])
    >>> model = AMCLLabelModel(cardinality=2).fit(L)
    >>> model.predict(L)
    array([ 0,  1,  1, -1])
    """

    def __init__(
        self,
        cardinality: int | None = None,
        *,
        classes: Sequence[Hashable] | None = None,
        ordinal: bool = False,
        predictor: str = "softmax",
        constraints: str = "cells",
        intervals: Any = "auto",
        reference: str | None = "estimate",
        solver: str = "auto",
        delta: float = 0.1,
        tol: float = 1e-3,
        max_iter: int | None = None,
        lp_solver: str | None = None,
        lp_options: Mapping[str, Any] | None = None,
        verbose: bool = True,
        device: Any = "cpu",
    ) -> None:
        super().__init__(cardinality, classes)
        self.predictor, self.constraints, self.intervals = predictor, constraints, intervals
        self.ordinal, self.reference = ordinal, reference
        self.solver, self.delta, self.tol, self.max_iter = solver, delta, tol, max_iter
        self.lp_solver, self.lp_options = lp_solver, lp_options
        self.verbose, self.device = verbose, device
        if not isinstance(ordinal, bool | np.bool_):
            raise ValueError(f"ordinal={ordinal!r}, but it must be True or False.")
        snorkel_keywords.check_device(device)
        Options.of(self)

    # Fitting

    @snorkel_keywords.checks_second_argument
    def fit(
        self,
        L_train: Any,
        Y_dev: Any = None,
        class_balance: Any = None,
        progress_bar: bool = True,
        *,
        L_dev: Any = None,
        Y_train: Any = None,
        picked: Any = None,
        sample_weight: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Fit afresh. Labels are optional, and -1 or a missing value means "not labeled".

        Parameters
        ----------
        L_train
            A matrix or frame of votes, (rows, sources, classes) soft votes, `Sources`, or a Dask
            array or frame.
        Y_dev
            The labels of `L_dev`. Alone, a sample of labels that only tells the class balance.
        class_balance
            The classes' shares: the estimate's prior. In the paper's game, a hard constraint.
        progress_bar
            Whether a long fit shows one.
        L_dev
            The sources' outputs on a labeled sample.
        Y_train
            Labels on some rows of `L_train`.
        picked
            How the labeled rows were chosen: "random", "votes" (by looking at votes or features
            only, as `suggest_rows` does), "class" or "mistakes". One word, or one for each row in
            the form of the labels. With both kinds of labels, {"Y_train": ..., "Y_dev": ...}.
        sample_weight
            How many rows each row of `L_train` stands for.
        **kwargs
            Snorkel's training keywords. They are checked, and only `mu_eps` has an effect: it is
            the floor of `get_conditional_probs`.
        """
        snorkel_keywords.check_keywords(kwargs)
        options = Options.of(self)
        data = FitData.of(L_train, Y_dev, class_balance, L_dev, Y_train, picked, sample_weight)
        with showing_progress(progress_bar and self.verbose):
            # Name the classes and the sources.
            layout = data.layout(self._given_classes(), options.scale, self.ordinal)
            snorkel_keywords.check_prec_init(kwargs, layout.n_sources)
            # Set the labeled rows apart, and count or sample the rest.
            evidence = data.evidence(layout)
            # Estimate the labels, bound how each source behaves, and play the game.
            fit = fit_game(evidence, options)
        # A later `partial_fit` may add votes to the items of a long table, so those are kept.
        batches = Batches.after_fit(evidence, data) if has_long_table(data.L_train) else None
        self._state = State(fit, snorkel_keywords.mu_eps_of(kwargs, fit.n_rows), evidence, batches)
        return self

    @snorkel_keywords.checks_second_argument
    def partial_fit(
        self,
        L_train: Any,
        Y_dev: Any = None,
        class_balance: Any = None,
        progress_bar: bool = True,
        *,
        L_dev: Any = None,
        Y_train: Any = None,
        picked: Any = None,
        sample_weight: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Add a batch of rows or labels to all that were fitted so far. Arguments as for `fit`.

        An item of a long table may get its votes and its label in several batches.
        """
        snorkel_keywords.check_keywords(kwargs)
        options = Options.of(self)
        data = FitData.of(L_train, Y_dev, class_balance, L_dev, Y_train, picked, sample_weight)
        with showing_progress(progress_bar and self.verbose):
            batches = self._earlier_batches(data, options).added(data).thinned()
            evidence = batches.evidence()
            snorkel_keywords.check_prec_init(kwargs, evidence.layout.n_sources)
            fit = fit_game(evidence, options)
        mu_eps = snorkel_keywords.mu_eps_of(kwargs, fit.n_rows)
        self._state = State(fit, mu_eps, evidence, batches, checkpoint=True)
        return self

    def _earlier_batches(self, data: FitData, options: Options) -> Batches:
        """What a batch is added to. The first one's sources and classes stand for them all."""
        if self._state is None:
            layout = data.layout(self._given_classes(), options.scale, self.ordinal)
            return Batches(Evidence.none(layout))
        if self._state.evidence is None:
            raise ValueError(
                "partial_fit cannot go on from this model, because it was loaded without its "
                "training rows. Call fit on all the data. To pause between batches, use "
                "partial_fit from the first batch on, and pickle the model."
            )
        layout = self._labeling.layout
        if (layout.scale, layout.classes.ordinal) != (options.scale, self.ordinal):
            raise ValueError(
                "partial_fit cannot go on with another kind of model. Call fit instead."
            )
        return self._state.batches or Batches(self._state.evidence)

    # Beyond `predict` and `predict_proba`

    def predict_expected(self, L: Any, *, Y: Any = None) -> Any:
        """Each row's expected rating. Classes that are words count as 0, 1, 2, ..."""
        if not self._labeling.layout.classes.ordinal:
            raise ValueError("Only ratings have a mean. Fit the model with ordinal=True.")
        return self._predicted(expectations_of, L, Y)

    def training_set(
        self, X: Any, L: Any, Y: Any = None, *, min_weight: float = 0.0
    ) -> tuple[Any, Array, Array]:
        """Rows of `X`, their classes and `sample_weight`, to fit any end model on.

        A row appears once for each class whose probability is above `min_weight`, with that
        probability as its weight. A row that has a label in `Y` appears once, with that label.
        Rows with no vote are kept if the model knows their class: from features, or because
        silence tells it, as where all the rules are for one class.
        """
        fit = self._fitted.fit
        return training_set(fit.predictor, fit.prior, X, L, Y, min_weight)

    # What was fitted

    @property
    def duality_gap_(self) -> float:
        """How much lower any predictor's worst loss could be: at most `tol`, or `fit` warned."""
        return self._fitted.fit.solution.gap

    @property
    def minimax_value_(self) -> float:
        """The most that the predictor can lose on a labeling within the intervals.

        With the estimate as reference this is the regret: the loss beyond the estimate's. It is 0
        if the estimate respects the intervals, and below 0 if the softmax corrects it.
        """
        return self._fitted.fit.solution.upper

    @property
    def mixture_(self) -> Array:
        """Each source's share in the convex predictor."""
        fit = self._fitted.fit
        if fit.predictor.link != "identity":
            raise AttributeError("mixture_ belongs to models fitted with predictor='convex'.")
        return fit.solution.parameters.copy()

    def get_intervals(self) -> Any:
        """A frame with a row for each interval: source, output, class, lower and upper.

        A cell's statistic is the share of all rows that have that output and that class.
        """
        fit = self._fitted.fit
        return to_frame(fit.intervals, fit.predictor.layout)

    def get_weights(self) -> Array:
        """Each source's estimated accuracy where it votes, from 1e-6 to 1."""
        return np.maximum(source_tables.accuracy(self._fitted.fit), 1e-6)

    def get_conditional_probs(self) -> Array:
        """Entry [j, v + 1, y] is P(source j outputs v | class y), with abstention as v = -1."""
        state = self._fitted
        return source_tables.conditional_probs(state.fit, state.mu_eps)

    def __repr__(self) -> str:
        from ._reports.views import text_view

        return text_view(self, self._state.fit if self._state else None)

    def _repr_html_(self) -> str:
        from ._reports.views import html_view

        return html_view(self, self._state.fit if self._state else None)

    # Files

    _saved_as = "AMCLLabelModel"

    def _pack(self) -> tuple[Header, Arrays]:
        return pack_model(self._fitted, vars(self) | self.get_params())

    @staticmethod
    def _unpack(header: Header, arrays: Arrays) -> tuple[State, dict[str, Any]]:
        return unpack_model(header, arrays)
