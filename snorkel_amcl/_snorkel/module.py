"""What Snorkel's model has by being a torch module."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from .._utils.arrays import Array


class TorchModule:
    """Lets a program that treats the label model as a torch module keep working."""

    def get_conditional_probs(self) -> Array:
        raise NotImplementedError

    @property
    def mu(self) -> Array:
        """`get_conditional_probs` without abstention, as float32 (sources x outputs, classes)."""
        table = self.get_conditional_probs()
        return table[:, 1:].reshape(-1, table.shape[2]).astype(np.float32)

    def eval(self) -> Self:
        return self

    def train(self, mode: bool = True) -> Self:
        return self

    def cpu(self) -> Self:
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        return self
