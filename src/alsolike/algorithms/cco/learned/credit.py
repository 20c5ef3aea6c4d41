"""Tracing a query's evidence back to its events, for explanations."""

from typing import NamedTuple

import numpy as np

from alsolike.algorithms.cco.learned.evidence import ROUGH_WEIGHTS, Graph, Shape
from alsolike.algorithms.cco.learned.sources import Sources
from alsolike.kernels.arrays import Codes, Floats, widened
from alsolike.kernels.sparse import Rows, row_numbers

_LEAST = 1e-9  # an event that points to an item is named, however little it adds


class Credits(NamedTuple):
    """Columns, with a row for each time that a source points to an item."""

    items: list[int]
    subjects: list[int]  # the user (0), the item (1) or the set (2)
    sources: list[int]  # a term, or else the pool's source for an item that has no primary term
    amounts: list[float]


def credits(shape: Shape, graph: Graph, sources: Sources, scales: Floats, items: Codes) -> Credits:
    """What the first query's sources add to the rough scores of `items`."""
    rows, term_count = sources.rows[: sources.offsets[3]].astype(np.int64), len(graph.own_items)
    offsets, links = Rows(graph.offsets, graph.targets).places(rows)
    is_wanted = np.isin(graph.targets[links], items)
    links, owners = links[is_wanted], row_numbers(offsets)[is_wanted]

    weights = widened(graph.weights.reshape(-1, 1, 4)[links])
    by_span = np.stack([sources.weights[owners], sources.recent_weights[owners]], axis=1)[:, : shape.spans, None]
    scaled = scales[: shape.hop].reshape(-1, shape.spans, 4)[sources.streams[owners]]
    linked = (weights * by_span * scaled * ROUGH_WEIGHTS).sum(axis=(1, 2))

    own = np.flatnonzero(rows < term_count)
    own = own[np.isin(graph.own_items[rows[own]], items)]
    places = np.concatenate([owners, own])
    return Credits(
        [*graph.targets[links].tolist(), *graph.own_items[rows[own]].tolist()],
        sources.offsets[1:3].searchsorted(places, "right").tolist(),
        np.where(sources.terms[places] < term_count, sources.terms[places], rows[places]).tolist(),
        np.maximum(np.concatenate([linked, graph.own_bonuses[sources.streams[own]]]), _LEAST).tolist(),
    )
