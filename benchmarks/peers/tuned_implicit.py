"""implicit's models, with the settings that do best on a validation split."""

from itertools import product

import numpy as np
import polars as pl
from implicit.als import AlternatingLeastSquares
from implicit.bpr import BayesianPersonalizedRanking
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from scipy import sparse

MODELS = {
    "ALS": (
        AlternatingLeastSquares,
        {"factors": (32, 128, 256), "regularization": (1, 30), "alpha": (1, 5, 25), "random_state": (0,)},
    ),
    "BPR": (
        BayesianPersonalizedRanking,
        {"factors": (64, 128), "regularization": (0.002, 0.02), "learning_rate": (0.05,), "random_state": (0,)},
    ),
    "BM25": (BM25Recommender, {"K": (20, 100, 500), "K1": (1.2, 100), "B": (0.3, 0.75)}),
    "cosine": (CosineRecommender, {"K": (20, 100, 500)}),
}
OTHER_WEIGHTS = (0, 0.2, 1)  # of an event that is not the primary one


def settings(has_other_events):
    for name, (_, grid) in MODELS.items():
        for values, other in product(product(*grid.values()), OTHER_WEIGHTS if has_other_events else [0]):
            yield name, dict(zip(grid, values, strict=True)), other


def top_items(events, primary, users, k, setting, threads):
    """A table of `user`, `rank` and `item`. Only a user's own primary items are left out."""
    name, options, other_weight = setting
    user_ids, item_ids = pl.concat([events["user"], users]).unique().sort(), events["item"].unique().sort()

    def matrix(part):
        pairs = part.select("user", "item", "event").unique()
        cells = user_ids.search_sorted(pairs["user"]), item_ids.search_sorted(pairs["item"])
        return sparse.csr_matrix((np.ones(len(pairs), np.float32), cells), (len(user_ids), len(item_ids)))

    had = matrix(events.filter(event=primary))
    weights = had + other_weight * matrix(events.filter(pl.col("event") != primary))
    weights.eliminate_zeros()
    model = MODELS[name][0](**options, num_threads=threads)
    model.fit(weights if name in ("ALS", "BPR") else weights.astype(np.float64), show_progress=False)

    found = []
    for rows in np.array_split(user_ids.search_sorted(users).to_numpy(), -(-len(users) // 1000)):
        if name in ("ALS", "BPR"):
            scores = model.user_factors[rows] @ model.item_factors.T
        else:
            scores = (weights[rows] @ model.similarity.astype(np.float32)).toarray()
        scores[had[rows].nonzero()] = -np.inf
        best = np.argpartition(-scores, k, axis=1)[:, :k]
        found.append(np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), axis=1), 1))
    return pl.DataFrame(
        {
            "user": users.gather(np.arange(len(users)).repeat(k)),
            "rank": np.tile(np.arange(1, k + 1), len(users)),
            "item": item_ids.gather(np.concatenate(found).ravel()),
        }
    )
