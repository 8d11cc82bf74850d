"""Apply sources to a Dask frame. Rules only ever see real rows, and the rows stay in order."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._data.layout import Layout
from .._data.reader import Reader
from .._inputs.classes import Classes
from .._inputs.container import Sources
from .splitting import is_array


def lazy_apply(
    run: Callable[[Any], Sources],
    data: Any,
    names: list[Hashable],
    classes: Classes | None,
    soft: bool,
) -> Any:
    if is_array(data):
        raise ValueError("data is a Dask array, but the applier takes a Dask frame or series.")
    if soft and classes is None:
        raise ValueError(
            "Probabilities on a Dask frame need their columns known in advance. Give the applier "
            "cardinality=... or classes=[...]."
        )
    convert: Callable[..., Any] = _soft_frame if soft else _vote_frame
    work = partial(convert, run, names, classes)
    return data.map_partitions(work, meta=work(data._meta))


def _vote_frame(
    run: Callable[[Any], Sources], names: list[Hashable], classes: Classes | None, data: Any
) -> Any:
    sources = run(data)
    for part in sources.parts:
        if part.kind != "vote":
            raise ValueError(
                f"The source {part.name(0)!r} returns probabilities or sets, which a Dask frame of "
                "votes cannot hold. Call apply(..., soft=True)."
            )
    if classes and classes.names:
        return sources.to_frame()
    return pd.DataFrame(sources.to_numpy().astype(np.int16), data.index, names)


def _soft_frame(
    run: Callable[[Any], Sources], names: list[Hashable], classes: Classes, data: Any
) -> Any:
    layout = Layout.of(Sources(pd.DataFrame(columns=names)), classes)
    table = Reader(run(data), layout, "The output").read().matrix()[:, : layout.silent].toarray()
    return pd.DataFrame(table, data.index, pd.MultiIndex.from_product([names, classes.labels]))
