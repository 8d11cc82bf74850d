"""Run cvxpy programs. A status is not enough: an answer counts only once it has been checked."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import cvxpy as cp

from ..._utils.limits import MAX_LP_ENTRIES, MAX_LP_VARIABLES, check_size
from ...errors import SolverError
from ..intervals.feasible import FeasibleSet
from ..options import LpSettings
from .solution import Infeasible

Answer = TypeVar("Answer")

# Up to here ECOS and Clarabel are fastest. Beyond, their factorisations fill in, and the interior
# point method of HiGHS, which comes with SciPy, is up to 80 times as fast.
FEW_INTERVALS = 100
_DEFAULTS = {"SCIPY": {"scipy_options": {"method": "highs-ipm"}}}
_RESERVES = ("CLARABEL", "ECOS", "SCIPY")  # All are installed with the package.
_REMEDY = (
    "Fit on fewer rows or sources, or use predictor='softmax' with the "
    "default intervals and solver, which need no LP."
)


def check_program_size(feasible: FeasibleSet) -> None:
    design, n_classes = feasible.design, feasible.design.cells.n_classes
    check_size(len(design) * n_classes, MAX_LP_VARIABLES, "LP variables (rows x classes)", _REMEDY)
    check_size(design.matrix.nnz * n_classes, MAX_LP_ENTRIES, "LP coefficients", _REMEDY)


def run(
    problem: Any,
    read: Callable[[], Answer | None],
    settings: LpSettings,
    preferred: str,
    *,
    may_be_infeasible: bool = False,
) -> Answer:
    """Solve, and return what `read` makes of the values; None from it means that they are wrong.

    A solver that the user names is the only one tried. Otherwise the others stand by. With
    `may_be_infeasible`, a problem that is infeasible or unbounded raises `Infeasible`.
    """
    if settings.solver and settings.solver not in cp.installed_solvers():
        raise ValueError(
            f"lp_solver={settings.solver!r} is not installed. Choose from {cp.installed_solvers()}."
        )
    outcomes = []
    for solver in [settings.solver] if settings.solver else dict.fromkeys((preferred, *_RESERVES)):
        try:
            with warnings.catch_warnings():  # We judge inaccurate answers by their residuals.
                warnings.filterwarnings("ignore", "Solution may be inaccurate")
                problem.solve(
                    solver=solver, **copy.deepcopy(settings.options or _DEFAULTS.get(solver, {}))
                )
        except (cp.SolverError, TypeError, ValueError) as error:
            outcomes.append(f"{solver} failed ({error})")
            continue
        if problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            if (answer := read()) is not None:
                return answer
            outcomes.append(
                f"{solver} reported '{problem.status}', but its residuals are too large"
            )
        else:
            outcomes.append(f"{solver} stopped with the status '{problem.status}'")
        if may_be_infeasible and problem.status in cp.settings.INF_OR_UNB:
            raise Infeasible
    if may_be_infeasible:  # Solvers also just fail on a set that is barely empty.
        raise Infeasible
    raise SolverError(
        f"No answer: {'; '.join(outcomes)}. Try another lp_solver, higher limits in lp_options, "
        "or wider intervals."
    )
