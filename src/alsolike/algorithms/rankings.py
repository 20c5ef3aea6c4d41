"""Rankings: the values that order items with equal scores."""

from itertools import pairwise

import numpy as np
import polars as pl

from alsolike.config.engine import Ranking
from alsolike.data.events import EventLog
from alsolike.data.ids import Texts
from alsolike.data.splitting import fractions
from alsolike.kernels.arrays import Doubles
from alsolike.kernels.sparse import tally

# The window is cut into as many equal parts as there are weights, oldest first.
PART_WEIGHTS = {"popular": (1,), "trending": (-1, 1), "hot": (1, -2, 1)}


def counted_ranks(log: EventLog, ranking: Ranking, now: int | None = None) -> pl.DataFrame:
    """The `item` and `rank` of each item that has a counted event in the window, which by default ends with `now`."""
    weights, table = PART_WEIGHTS[ranking.type], log.action_table
    newest = 0 if log.times is None else int(log.times.max())
    end = (newest if now is None else now) + 1 if ranking.end is None else ranking.end
    if log.times is None or (len(weights) == 1 and ranking.duration is None and end > newest):
        weights, parts = weights[-1:], [table["count"].to_numpy()]  # events without times are all in the newest part
    else:
        length = end - int(log.times.min()) if ranking.duration is None else ranking.duration
        edges = [end - length * remaining // len(weights) for remaining in range(len(weights), -1, -1)]
        parts = [
            tally(log.actions[(log.times >= start) & (log.times < stop)], len(table)) for start, stop in pairwise(edges)
        ]
    counted = table.with_columns(rank=np.dot(weights, parts), count=np.sum(parts, axis=0))
    counted = counted.filter(pl.col("event").is_in(ranking.events), pl.col("count") > 0)
    return counted.group_by("item").agg(pl.col("rank").sum().cast(pl.Float64))


def random_ranks(items: pl.Series, salt: int) -> Doubles:
    """Uniform in [0, 1), and the same for the same item and salt."""
    return fractions(Texts.of(items).hashes(), salt)
