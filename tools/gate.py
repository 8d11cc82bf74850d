"""Fit the gate of any task's stack, on examples whose true classes are known."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from snorkel_amcl._estimate.gate import FIGURE_LIMIT, N_SCALE_OUTPUTS, Gate

UNITS = 96  # Of each example, in the loss.
BATCH = 64  # Examples with the same number of classes.
BATCHES_PER_STEP = 3
CAUTION = 6.0  # How much extra it costs to err more than the baseline on an example.


@dataclass(frozen=True, eq=False)
class Example:
    """One data set, as the gate's loss sees it. The first model is the baseline to beat."""

    figures: np.ndarray  # (figures,)
    margins: np.ndarray  # (models,)
    logits: np.ndarray  # (models and then terms, classes, UNITS)
    target: np.ndarray  # (classes, UNITS): the share of the data in each class and unit.
    # Noise for the figures, in standard deviations, so that a real set is not learned by heart.
    jitter: float = 0.0

    @classmethod
    def of(cls, figures, margins, logits, truth, rng, units: int = UNITS) -> Example:
        """From `logits` (models and terms, units, classes) and `truth` (units, classes).

        `truth` is each unit's weight times its true class probabilities. Of many units, a
        systematic sample is kept.
        """
        weight = truth.sum(axis=1)
        if len(weight) > units:
            points = (np.arange(units) + rng.random()) / units * weight.sum()
            kept = np.searchsorted(weight.cumsum(), points)
            target = truth[kept] / weight[kept, None]
        else:
            kept = np.resize(np.arange(len(weight)), units)
            target = truth[kept] / np.bincount(kept)[kept, None]
        logits = logits[:, kept] - logits[:, kept].mean(axis=2, keepdims=True)
        parts = figures, margins, logits.transpose(0, 2, 1), target.T / target.sum()
        return cls(*(np.ascontiguousarray(part, np.float32) for part in parts))


def class_loss(logits, baseline, target) -> torch.Tensor:
    """For each example: Brier score, some log loss, the error, and error beyond the baseline's.

    The three tensors are (examples, classes, units).
    """
    probs = logits.softmax(1)
    brier = (target * (probs.square().sum(1, keepdim=True) - 2 * probs)).sum((1, 2))
    log_loss = -(target * torch.log(probs + 0.003)).sum((1, 2))
    # A sharpened softmax is a smooth stand-in for the choice of the best class.
    error = -(target * (8 * logits).softmax(1)).sum((1, 2))
    baseline_error = -(target * (1000 * baseline).softmax(1)).sum((1, 2))
    return brier + 0.2 * log_loss + error + CAUTION * torch.relu(error - baseline_error - 0.01)


def fit_gate(
    examples: Sequence[Example],
    loss: Callable[..., torch.Tensor] = class_loss,
    *,
    members: int = 4,
    hidden: int = 12,
    steps: int = 1500,
    ridge: float = 1e-3,
    seed: int = 0,
) -> Gate:
    """Minimise the mean `loss` with Adam. Each member has its own start and its own batches."""
    torch.manual_seed(seed)
    figures = np.array([example.figures for example in examples], float)
    mean, scale = figures.mean(axis=0), figures.std(axis=0) + 1e-3
    groups = _by_number_of_classes(examples, mean, scale)
    every = torch.cat([group[0] for group in groups])
    sizes = torch.tensor([float(len(group[0])) for group in groups])
    n_outputs = len(examples[0].logits) + N_SCALE_OUTPUTS
    layers = [
        0.15 * torch.randn(members, len(mean), hidden),
        torch.zeros(members, 1, hidden),
        0.05 * torch.randn(members, hidden, n_outputs),
        torch.zeros(members, 1, n_outputs),
    ]
    optimiser = torch.optim.Adam([layer.requires_grad_() for layer in layers])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-2, total_steps=steps)
    for _ in range(steps):
        total = ridge * (layers[0].square().sum() + layers[2].square().sum())
        for number in torch.multinomial(sizes, BATCHES_PER_STEP, replacement=True):
            drawn = torch.randint(int(sizes[number]), (members * BATCH,))
            standard, jitter, margins, logits, target = (part[drawn] for part in groups[number])
            # The noise is shaped like the figures, or the gate would learn to recognise it.
            first, second = every[torch.randint(len(every), (2, len(drawn)))]
            standard = standard + jitter[:, None] * (first - second) / 2**0.5
            coefficients = _coefficients(layers, standard, margins)
            blend = (coefficients[:, None] @ logits.flatten(2)).view(target.shape)
            losses = loss(blend, logits[:, 0], target)
            total = total + losses.sum() / (BATCH * BATCHES_PER_STEP)
        optimiser.zero_grad()
        total.backward()
        optimiser.step()
        schedule.step()
    return Gate(mean, scale, *(layer.detach().double().numpy() for layer in layers))


def _by_number_of_classes(examples, mean, scale) -> list[list[torch.Tensor]]:
    """For each number of classes: the standardised figures, jitter, margins, logits and targets."""
    groups: dict[int, list] = {}
    for each in examples:
        standard = ((each.figures - mean) / scale).clip(-FIGURE_LIMIT, FIGURE_LIMIT)
        parts = (
            standard.astype(np.float32),
            np.float32(each.jitter),
            each.margins,
            each.logits,
            each.target,
        )
        groups.setdefault(len(each.target), []).append(parts)
    return [
        [torch.from_numpy(np.array(part)) for part in zip(*group, strict=True)]
        for group in groups.values()
    ]


def _coefficients(layers, standard, margins) -> torch.Tensor:
    """`Gate.coefficients` in torch, with each member on its own part of the batch."""
    hidden_weights, hidden_bias, output_weights, output_bias = layers
    by_member = standard.view(len(hidden_weights), BATCH, -1)
    hidden = torch.tanh(by_member @ hidden_weights + hidden_bias)
    outputs, n_models = (hidden @ output_weights + output_bias).flatten(0, 1), margins.shape[1]
    damping, sharpness = outputs[:, n_models, None].sigmoid(), outputs[:, n_models + 1, None].tanh()
    models = outputs[:, :n_models].softmax(1) * sharpness.exp() / (1 + margins) ** damping
    return torch.cat([models, outputs[:, n_models + N_SCALE_OUTPUTS :]], dim=1)
