"""What `partial_fit` holds between batches, in bounded memory.

Most rows are counted at once. A long table's are kept by item instead, because a later batch may
bring more of an item's votes, or its label.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs.container import Sources, has_long_table, lines_of
from .._inputs.frames import index_of
from .._inputs.labels import once_each, read_labels, read_weights
from .._inputs.long import join_long
from .._inputs.picked import read_picked
from .._inputs.tables import as_column, by_item
from .._inputs.values import listed
from .._tasks.features.reader import Features
from .._tasks.features.weights import stack_features
from .._utils.arrays import Array
from .distinct import Rows
from .evidence import Evidence, FitData, picked_on, set_apart
from .layout import Layout
from .reader import Reader
from .sampling import bounded, rows_to_hold, sample_of

MOST_ITEMS = 240_000  # Past this many unlabeled items of long tables, a sample of them is kept.


@dataclass(frozen=True, eq=False)
class Batches:
    """All the batches so far."""

    counted: Evidence  # Of the rows to which nothing can be added.
    train_items: Items | None = None
    dev_items: Items | None = None
    counted_items: Any = None  # The latest items in `counted`, which came with other sources.

    @classmethod
    def after_fit(cls, evidence: Evidence, data: FitData) -> Batches:
        """What `partial_fit` goes on from after a `fit` on a long table."""
        if _is_one_long_table(data.L_train):
            return cls(Evidence.none(evidence.layout)).added(data)
        return cls(evidence, counted_items=data.L_train.index)

    def added(self, data: FitData) -> Batches:
        """The same with one more batch."""
        layout = data.with_new_workers(self.counted.layout)
        counted = data.with_balance(_widened(self.counted, layout))
        train_items, dev_items, counted_items = self.train_items, self.dev_items, self.counted_items

        if _is_one_long_table(data.L_train):
            reader, weights = Reader(data.L_train, layout, "L_train"), data.sample_weight
            train_items = _with_batch(train_items, reader, data.Y_train, data.picked_train, weights)
            counted = replace(counted, weighted=counted.weighted or weights is not None)
        else:
            counted += data.train_evidence(layout, rows_to_hold)
            if has_long_table(data.L_train):
                counted_items = _with_new_items(counted_items, data.L_train.index)
        if _is_one_long_table(data.L_dev):
            reader = Reader(data.L_dev, layout, "L_dev")
            dev_items = _with_batch(dev_items, reader, data.Y_dev, data.picked_dev)
        elif data.Y_dev is not None:
            counted += data.dev_evidence(layout)
        return Batches(counted, train_items, dev_items, counted_items)

    def thinned(self) -> Batches:
        """The same, with a sample in place of unlabeled rows or items that are too many to hold."""
        return Batches(
            replace(self.counted, unlabeled=bounded(self.counted.unlabeled, self.counted.layout)),
            self.train_items and self.train_items.thinned(),
            self.dev_items and self.dev_items.thinned(),
            self.counted_items,
        )

    def evidence(self) -> Evidence:
        """What one fit of all the batches learns from."""
        total, layout = self.counted, self.counted.layout
        if self.train_items:
            reader = Reader(self.train_items.sources, layout, "L_train")
            total += Evidence.sampled(reader, *self.train_items.split(reader))
        if self.dev_items:
            labeled, _ = self.dev_items.split(Reader(self.dev_items.sources, layout, "L_dev"))
            total += Evidence.of(layout, Rows.none(layout.n_columns), labeled, 0)
        total.check_has_rows()
        return replace(total, unlabeled=sample_of(total.unlabeled, layout))


@dataclass(frozen=True, eq=False)
class Items:
    """A long table's items with all their votes so far."""

    sources: Sources
    gold: Any  # A frame of `label` and `picked` by item. Some items' votes may be yet to come.
    weights: Any  # A Series by item, or None.
    rate: float = 1.0  # The share of the unlabeled items that are kept, chosen by a hash.

    def joined(self, later: Items, layout: Layout) -> Items:
        part, features = join_long(self.sources.parts[0], later.sources.parts[0]), None
        if layout.features:
            both = [items.sources.features for items in (self, later)]
            table: Any = stack_features([f.matched(layout.features).read() for f in both if f])
            first = ~self.sources.index.append(later.sources.index).duplicated()
            features = Features(table[first], layout.features, part.index)
        gold, weights = _updated(self.gold, later.gold), _updated(self.weights, later.weights)
        return Items(Sources.of_parts([part], features), gold, weights, self.rate)

    def thinned(self) -> Items:
        """An item's hash decides, so one that is kept has been kept through every batch."""
        import pandas as pd

        items = self.sources.index
        if len(items) <= MOST_ITEMS and self.rate == 1:
            return self
        coins = pd.util.hash_pandas_object(items).to_numpy() / 2.0**64
        coins[items.isin(self.gold.index)] = 0  # Labeled items are always kept.
        unlabeled, rate = coins[coins > 0], self.rate
        if len(unlabeled) > MOST_ITEMS:
            rate = min(np.partition(unlabeled, MOST_ITEMS)[MOST_ITEMS], rate)
        sources = self.sources[coins < rate]
        weights = None if self.weights is None else self.weights.reindex(sources.index).dropna()
        return Items(sources, self.gold, weights, rate)

    def split(self, reader: Reader) -> tuple[Rows, Array]:
        """The labeled rows, and how many unlabeled items each item stands for."""
        items = self.sources.index
        labels = self.gold["label"].reindex(items, fill_value=-1).to_numpy(np.int64)
        picked = self.gold["picked"].reindex(items, fill_value=0).to_numpy(np.int8)
        weights = np.ones(len(items))
        if self.weights is not None:
            weights = self.weights.reindex(items, fill_value=1.0).to_numpy()
        labeled, weights = set_apart(reader, labels, picked, weights)
        return labeled, weights / self.rate


def _with_batch(
    earlier: Items | None, reader: Reader, Y: Any, picked: Any, sample_weight: Any = None
) -> Items:
    import pandas as pd

    seen = reader.index.append(earlier.sources.index) if earlier else reader.index
    weights = read_weights(sample_weight, reader)
    votes: Any = reader.sources.parts[0]
    part = replace(votes, lines=None)  # The user's table has other columns, which we do not keep.
    items = Items(
        Sources.of_parts([part], reader.sources.features),
        _read_gold(reader, by_item(Y, reader.index), picked, seen),
        None if weights is None else pd.Series(weights, reader.index),
    )
    return earlier.joined(items, reader.layout) if earlier else items


def _read_gold(reader: Reader, Y: Any, picked: Any, seen: Any) -> Any:
    """`Items.gold`. If `Y` names any item `seen` so far, it may name some that this batch lacks."""
    import pandas as pd

    argument, items = reader.argument.replace("L_", "Y_"), _items_named_by(Y, reader)
    if Y is None:
        items, labels, codes = reader.index[:0], np.zeros(0, np.int64), np.zeros(0, np.int8)
    elif items is not None and items.isin(seen).any():
        labels = read_labels(Y, reader.classes, argument)
        codes = read_picked(picked, len(items), items, Y=Y)
        once_each(labels, items, reader.classes, argument)  # Refuses two labels for one item.
    else:
        labels = read_labels(Y, reader.classes, argument, reader)
        items, codes = reader.index, picked_on(reader, picked, Y)
    gold = pd.DataFrame({"label": labels, "picked": codes}, items)[labels >= 0]
    return gold[~gold.index.duplicated()]


def _items_named_by(Y: Any, reader: Reader) -> Any:
    """The items that labels name. None if they go by position, or by the long table's lines."""
    if Y is None or (index := as_column(Y, "The labels")[1]) is None:
        return None
    lines = None if index_of(Y) is None else lines_of(reader.sources)
    return None if lines and lines.rows_of(Y, len(index), index) is not None else index


def _updated(earlier: Any, later: Any) -> Any:
    """Two pandas tables by item as one, in which the later entry stands."""
    import pandas as pd

    if earlier is None or later is None or not len(earlier):
        return earlier if later is None else later
    both = pd.concat([earlier, later])
    return both[~both.index.duplicated(keep="last")]


def _is_one_long_table(table: Any) -> bool:
    return has_long_table(table) and len(table.parts) == 1


def _with_new_items(earlier: Any, items: Any) -> Any:
    if earlier is None:
        return items[-MOST_ITEMS:]
    if len(again := items.intersection(earlier)):
        raise ValueError(
            f"The items {listed(again[:3])} came in an earlier batch too. partial_fit joins an "
            "item's votes only if the long table is the sole source, so batch by item."
        )
    return earlier.append(items)[-MOST_ITEMS:]


def _widened(evidence: Evidence, layout: Layout) -> Evidence:
    """The same in a layout to which sources were added."""
    if layout is evidence.layout:
        return evidence
    unlabeled = evidence.unlabeled.widened(layout.n_columns)
    labeled = evidence.labeled.widened(layout.n_columns)
    return replace(evidence, layout=layout, unlabeled=unlabeled, labeled=labeled)
