"""Run cvxpy programs. A status is not enough: an answer counts only once it has been checked."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cache
from typing import Any, TypeVar

import cvxpy as cp

from ..._utils.progress import tick
from ...errors import SolverError
from ..options import LpSettings
from .solution import Infeasible

Answer = TypeVar("Answer")

_DEFAULTS = {"SCIPY": {"scipy_options": {"method": "highs-ipm"}}}
_RESERVES = ("CLARABEL", "ECOS", "SCIPY")  # ECOS has no wheels for some platforms.
_PATIENCE = 0.2  # Seconds between two signs of progress.
_ECOS_INTERRUPTED = -4  # ECOS catches Ctrl-C itself, and cvxpy would report a failure.
_installed = cache(cp.installed_solvers)


class Program(cp.Problem):
    """Gives no warning of an inaccurate answer, since `run` judges answers by their residuals."""

    def unpack_results(self, solution: Any, chain: Any, inverse_data: Any) -> None:
        if chain.solver.name() == "ECOS" and solution["info"]["exitFlag"] == _ECOS_INTERRUPTED:
            raise KeyboardInterrupt
        solution = chain.invert(solution, inverse_data)
        if solution.status in cp.settings.ERROR:
            raise cp.SolverError(f"its status is '{solution.status}'")
        self.unpack(solution)


def run(
    problem: Program,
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
    if settings.solver and settings.solver not in _installed():
        raise ValueError(
            f"lp_solver={settings.solver!r} is not installed. Choose from {_installed()}."
        )
    solvers = [
        solver for solver in dict.fromkeys((preferred, *_RESERVES)) if solver in _installed()
    ]
    outcomes = []
    for solver in [settings.solver] if settings.solver else solvers:
        try:
            _solve(problem, solver, copy.deepcopy(settings.options or _DEFAULTS.get(solver, {})))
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


def _solve(problem: Program, solver: str, options: Any) -> None:
    """In a thread, since Python sees no Ctrl-C while its main thread is in compiled code.

    After an interrupt the solver runs on to its end in the background, and its answer is dropped.
    """
    outcome: Future[Any] = Future()

    def work() -> None:
        try:
            outcome.set_result(problem.solve(solver=solver, **options))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    while not wait([outcome], _PATIENCE).done:
        tick(f"waiting for {solver}")
    outcome.result()
