"""The earlier form of `split.certify_loss`, until the tasks call that."""

from typing import Any

import numpy as np

from . import split
from .certificate import Certificate as LossCertificate
from .units import Measure


def certify_loss(
    test: Any, keys: Any, sizes: Any, rest: Any, delta: float, **options: Any
) -> LossCertificate:
    held_out, unit = options["held_out"], options.get("unit", "rows")
    labeled = split.Labeled(keys, np.ones(len(keys)), np.zeros(len(keys), bool), held_out)
    measure, learn = Measure(options["measure"]), options["learn"]
    return split.certify_loss(
        test, labeled, sizes, rest, delta, measure=measure, unit=unit, learn=learn
    )
