"""What a problem would cost as a cvxpy program, known before cvxpy is imported."""

from __future__ import annotations

import math

from ..._utils.limits import MAX_LP_ENTRIES, MAX_LP_VARIABLES, check_size
from ..intervals.feasible import FeasibleSet

# Up to here ECOS and Clarabel are fastest. Beyond, their factorisations fill in, and the interior
# point method of HiGHS, which comes with SciPy, is up to 80 times as fast.
FEW_INTERVALS = 100
# Work is counted in coefficients x sqrt(variables), of which a solver does about 1e7 in a second.
_BUDGET = 1e8
_ONE_PROGRAM = 5e7
_NEWTON_PRODUCTS = 150  # That many, in one Newton step of a reply to the cuts, are a unit of work.
_REMEDY = "Fit on fewer rows or sources, or leave solver and lp_solver unset, which need no LP."


def check_program_size(feasible: FeasibleSet) -> None:
    variables, coefficients = _counts(feasible)
    check_size(variables, MAX_LP_VARIABLES, "LP variables (rows x classes)", _REMEDY)
    check_size(coefficients, MAX_LP_ENTRIES, "LP coefficients", _REMEDY)


def suits_one_program(feasible: FeasibleSet) -> bool:
    return _work(feasible) <= _ONE_PROGRAM


def affordable_cuts(feasible: FeasibleSet, n_parameters: int) -> int:
    """How many LPs, each with the predictor's reply to the cuts, take about ten seconds."""
    newton = n_parameters**2 * (len(feasible.design) + n_parameters / 3) / _NEWTON_PRODUCTS
    return int(_BUDGET / (_work(feasible) + newton))


def _counts(feasible: FeasibleSet) -> tuple[int, int]:
    design = feasible.design
    return len(design) * design.cells.n_classes, design.matrix.nnz * design.cells.n_classes


def _work(feasible: FeasibleSet) -> float:
    variables, coefficients = _counts(feasible)
    return coefficients * math.sqrt(variables)
