"""The arguments of Snorkel's `fit`. Those that tune its gradient descent are only checked."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Mapping, Sized
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .._utils.checks import check_between
from .._utils.optional import is_dask
from ..errors import warn

Arguments = ParamSpec("Arguments")
Model = TypeVar("Model")

_KEYWORDS: dict[str, Any] = {
    **dict.fromkeys(["n_epochs", "lr", "l2", "optimizer", "lr_scheduler", "prec_init"]),
    **dict.fromkeys(["seed", "log_freq", "mu_eps"]),
    "optimizer_config": {
        "sgd_config": dict.fromkeys(["momentum"]),
        "adam_config": dict.fromkeys(["amsgrad", "betas"]),
        "adamax_config": dict.fromkeys(["betas", "eps"]),
    },
    "lr_scheduler_config": {
        **dict.fromkeys(["warmup_steps", "warmup_unit", "warmup_percentage", "min_lr"]),
        "exponential_config": dict.fromkeys(["gamma"]),
        "step_config": dict.fromkeys(["gamma", "step_size"]),
    },
}
_CHOICES = {
    "optimizer": ("optimizer", ("sgd", "adam", "adamax")),
    "lr_scheduler": ("lr scheduler", ("constant", "linear", "exponential", "step")),
}


class UnknownConfigError(ValueError, AttributeError):
    """Snorkel raises AttributeError for an unknown keyword whose value is a dict."""


def checks_second_argument(fit: Callable[Arguments, Model]) -> Callable[Arguments, Model]:
    """Warn of `fit(L, y)` with a label for each row, which looks as if it labeled those rows."""

    @functools.wraps(fit)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Model:
        alone = kwargs.get("L_dev") is None and kwargs.get("Y_train") is None
        if alone and len(args) > 2 and _as_long(args[1], args[2]):
            message = (
                "The second argument of fit is Y_dev, as in Snorkel, so these labels only tell the "
                "class balance. If they label the rows of L_train, pass them as Y_train=. If not, "
                "pass them as Y_dev=."
            )
            warn(UserWarning(message))
        return fit(*args, **kwargs)

    return checked


def _as_long(L: Any, Y: Any) -> bool:
    if is_dask(L) or is_dask(Y) or not isinstance(Y, Sized):
        return False
    return len(Y) == (len(L) if isinstance(L, list | tuple) else getattr(L, "shape", [None])[0])


def check_keywords(keywords: Mapping[str, Any]) -> None:
    if "y" in keywords:
        raise ValueError(
            "fit has no keyword 'y'. Pass labels on the rows of L_train as Y_train=, or a separate "
            "sample as Y_dev=."
        )
    _check_names(keywords, _KEYWORDS, "fit")
    for keyword, (what, choices) in _CHOICES.items():
        if (value := keywords.get(keyword, choices[0])) not in choices:
            raise ValueError(f"Unrecognized {what} option '{value}'. Choose from {choices}.")
    precision = keywords.get("prec_init", 0.7)
    if not isinstance(precision, numbers.Real | list) and not hasattr(precision, "shape"):
        raise TypeError(
            f"prec_init is of type {type(precision)} which is not supported currently. Pass a "
            "number or a list, or leave it out: it has no effect."
        )
    if keywords.get("mu_eps"):
        check_between("mu_eps", keywords["mu_eps"], 0, 0.5)


def check_prec_init(keywords: Mapping[str, Any], n_sources: int) -> None:
    if np.shape(keywords.get("prec_init", 0.7)) not in ((), (n_sources,)):
        raise ValueError(
            f"prec_init must have shape {n_sources}. Or leave it out: it has no effect."
        )


def mu_eps_of(keywords: Mapping[str, Any], n_rows: float) -> float:
    """The floor of `get_conditional_probs`: as given, or else Snorkel's default."""
    if keywords.get("mu_eps") is not None:
        return float(keywords["mu_eps"])
    return float(min(0.01, 10 ** -np.ceil(np.log10(max(n_rows, 1)))))


def check_device(device: Any) -> None:
    """The model runs on the CPU, but a program that asks for a GPU it has keeps working."""
    if str(device) != "cpu":
        import torch

        if not torch.cuda.is_available():
            raise ValueError(f"device={device} but CUDA not available. Use device='cpu'.")


def _check_names(given: Mapping[str, Any], known: Mapping[str, Any], place: str) -> None:
    for name, value in given.items():
        nested = isinstance(value, Mapping)
        if name not in known:
            raise (UnknownConfigError if nested else ValueError)(
                f"{place} got the unknown keyword {name!r}. Check its spelling; settings of the "
                "game, such as solver and tol, go to the constructor."
            )
        if nested and known[name]:
            _check_names(value, known[name], name)
