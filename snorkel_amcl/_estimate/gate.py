"""The gate of a stack: it reads figures of the data, and says how much each model counts.

This is stacking (Wolpert, 1992) with a gating network (Jacobs et al., 1991). The result's logits
are a weighted sum of the models' logits. `tools/gate.py` fits the coefficients.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np

from .._utils.arrays import Array

FIGURE_LIMIT = 3.0  # In standard deviations. The gate does not extrapolate past what it has seen.
N_SCALE_OUTPUTS = 2  # The damping and the temperature.


@dataclass(frozen=True, eq=False)
class Gate:
    """The average of a few networks, its members, that have one hidden layer each.

    A member's outputs are a score for each model, the damping, the temperature, and a coefficient
    for each term. A term is a table of logits that is added with either sign, such as a class bias.
    """

    mean: Array  # (figures,)
    scale: Array  # (figures,)
    hidden_weights: Array  # (members, figures, hidden units)
    hidden_bias: Array  # (members, 1, hidden units)
    output_weights: Array  # (members, hidden units, outputs)
    output_bias: Array  # (members, 1, outputs)

    def coefficients(self, figures: Array, margins: Array) -> Array:
        """What to multiply each model's logits by, and then each term's.

        A model's margin is how far its best class leads on an average unit, in logits. Sources that
        err together inflate it, so the gate may divide by a power of it, the damping. A model with
        a margin of 0 is never damped.
        """
        standard = ((figures - self.mean) / self.scale).clip(-FIGURE_LIMIT, FIGURE_LIMIT)
        hidden = np.tanh(standard[None] @ self.hidden_weights + self.hidden_bias)
        outputs = (hidden @ self.output_weights + self.output_bias)[:, 0]
        n_models = len(margins)
        scores, terms = np.exp(outputs[:, :n_models]), outputs[:, n_models + N_SCALE_OUTPUTS :]
        damping = 1 / (1 + np.exp(-outputs[:, n_models, None]))
        sharpness = np.exp(np.tanh(outputs[:, n_models + 1, None]))
        models = scores / scores.sum(axis=1, keepdims=True) * sharpness / (1 + margins) ** damping
        return np.concatenate([models, terms], axis=1).sum(axis=0) / len(outputs)

    def save(self, path: Path) -> None:
        """Write JSON, with one array on each line."""
        arrays = {field.name: getattr(self, field.name).round(4).tolist() for field in fields(self)}
        lines = (f'"{name}": {json.dumps(array)}' for name, array in arrays.items())
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


@cache
def load_gate(path: Path) -> Gate:
    """The gate that `Gate.save` wrote."""
    arrays = json.loads(path.read_text(encoding="utf-8"))
    return Gate(**{name: np.array(array) for name, array in arrays.items()})
