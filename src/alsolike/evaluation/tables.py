"""An evaluation's figures as text, for the terminal and the page alike."""

from typing import NamedTuple

from alsolike.evaluation.estimates import Estimate
from alsolike.evaluation.results import LABELS, Evaluation


class Table(NamedTuple):
    title: str
    columns: dict[str, list[str]]  # the first names the rows


def tables(evaluation: Evaluation) -> dict[str, Table]:
    k, models, groups, added = evaluation.k, evaluation.models, evaluation.by_history, evaluation.indicators
    found = {
        "models": Table(
            f"Each user's top {k}, with 95% confidence intervals",
            {"metric": list(LABELS.values())}
            | {name: [_ranged(getattr(metrics, metric)) for metric in LABELS] for name, metrics in models.items()},
        ),
        "history": Table(
            f"Recall / NDCG at {k}, by the events in a user's history",
            {"events": [group.events for group in groups], "users": [f"{group.users:,}" for group in groups]}
            | {
                name: [f"{each.models[name].recall.value:.4f} / {each.models[name].ndcg.value:.4f}" for each in groups]
                for name in models
            },
        ),
    }
    if added:
        found["indicators"] = Table(
            "What each indicator adds, against training without it",
            {"indicator": list(added)}
            | {
                LABELS[metric]: [_ranged(getattr(each, metric), "+") for each in added.values()]
                for metric in ("recall", "ndcg")
            },
        )
    return found


def _ranged(estimate: Estimate, sign: str = "") -> str:
    style = sign + ("z.2f" if estimate.value > 1 else "z.4f")
    return f"{estimate.value:{style}} ({estimate.low:{style}} to {estimate.high:{style}})"
