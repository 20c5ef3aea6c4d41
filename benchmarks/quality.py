"""Rank one public set with alsolike's defaults and with implicit's best model. Prints a table's row as JSON.

python quality.py FOLDER PRIMARY K THREADS
"""

import json
import logging
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from peers import tuned_implicit
from threadpoolctl import threadpool_limits

import alsolike
from alsolike.evaluation.splits import split_events
from alsolike.model.inputs import Inputs
from alsolike.model.setup import Setup
from alsolike.progress import Progress

VALIDATION_USERS = 4000


def split(events, primary, given):
    """The events to train on and the pairs to find: those of a file, or else as `evaluate` holds them out."""
    if given.exists():
        return events, pl.read_parquet(given).select("user", "item").unique()
    inputs = Inputs.read(events, None, Setup(None, primary, None, None), None, None, Progress())
    held = split_events(inputs.log, inputs.setup.settle(inputs.log.counts(), []).algorithm, [])
    log = held.training
    training = log.action_table[log.actions].select("item", "event", user=log.user_ids.series.gather(log.users))
    if log.times is not None:
        training = training.with_columns(time=pl.Series(log.times).cast(pl.Datetime("ms")))
    return training, held.wanted


def recall_and_ndcg(lists, wanted, k):
    """Worked out here, so that it also checks `evaluate`."""
    hits = lists.join(wanted, on=["user", "item"]).group_by("user")
    hits = hits.agg(hits=pl.len(), gain=(1 / (pl.col("rank") + 1).log(2)).sum())
    users = wanted.group_by("user").len().join(hits, on="user", how="left").fill_null(0)
    ideal = np.cumsum(1 / np.log2(np.arange(k) + 2))[users["len"].clip(upper_bound=k).to_numpy() - 1]
    return (users["hits"] / users["len"]).mean(), (users["gain"].to_numpy() / ideal).mean()


def main(folder, primary, k, threads):
    events, test = pl.read_parquet(folder / "events.parquet"), folder / "test.parquet"
    training, wanted = split(events, primary, test)
    valid = folder / "valid.parquet"
    # Events are drawn by a hash of their ids, so under the same ids a second split would draw nothing new.
    earlier, validation = split(
        training if valid.exists() else training.with_columns(pl.col("user") + "v"), primary, valid
    )
    sample = validation["user"].unique().sort().shuffle(seed=0).head(VALIDATION_USERS)
    validation = validation.filter(pl.col("user").is_in(sample.implode()))

    def peer(setting, source, pairs):
        lists = tuned_implicit.top_items(source, primary, pairs["user"].unique(), k, setting, threads)
        return recall_and_ndcg(lists, pairs, k)

    settings = tuned_implicit.settings(has_other_events=events["event"].n_unique() > 1)
    best = max(settings, key=lambda setting: peer(setting, earlier, validation)[1])

    ours = alsolike.evaluate(events, primary, test=test if test.exists() else None, k=k, by_indicator=False)
    own = ours.models[ours.scoring]
    checked = recall_and_ndcg(alsolike.train(training, primary).recommend_many(wanted, num=k), wanted, k)
    np.testing.assert_allclose(checked, (own.recall.value, own.ndcg.value))

    baselines = [(ours.models[name].recall.value, ours.models[name].ndcg.value) for name in ("classic", "popularity")]
    figures = [f"{recall:.4f} / {ndcg:.4f}" for recall, ndcg in (checked, peer(best, training, wanted), *baselines)]
    margins = " / ".join(f"{(each.high - each.low) / 2:.3f}" for each in (own.recall, own.ndcg))
    options = ", ".join(f"{name} {value}" for name, value in best[1].items() if name != "random_state")
    print(json.dumps([f"{ours.split.test_users:,}", *figures, margins, f"{best[0]}: {options}, others {best[2]}"]))


if __name__ == "__main__":
    logging.getLogger("alsolike").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")  # implicit converts its own matrices, and warns of it
    threadpool_limits(1, "blas")  # as implicit asks
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
