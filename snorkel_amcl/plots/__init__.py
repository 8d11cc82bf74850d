"""Pictures of a fitted model. They need matplotlib, which comes with the `plot` extra.

Each draws on the axes `ax`, or on a new figure, and returns the axes.
"""

from .cascade import plot_cascade
from .guarantees import plot_class_report, plot_class_shares, plot_triage, plot_win_rates
from .predictions import plot_calibration, plot_explanation, plot_gap
from .sources import plot_accuracy, plot_redundancy

__all__ = [
    "plot_accuracy",
    "plot_calibration",
    "plot_cascade",
    "plot_class_report",
    "plot_class_shares",
    "plot_explanation",
    "plot_gap",
    "plot_redundancy",
    "plot_triage",
    "plot_win_rates",
]
