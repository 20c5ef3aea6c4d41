"""The report's plots, as SVG. Whiskers are confidence intervals."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alsolike.evaluation.estimates import Estimate
from alsolike.evaluation.results import LABELS, Evaluation

_COLOURS = {"learned": "#1f6feb", "classic": "#d9822b", "popularity": "#8b949e"}
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "alsolike",
    "text.parse_math": False,  # an event's name may have dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}
_WIDTH, _LONGEST_NAME = 9, 30


def plots(evaluation: Evaluation) -> dict[str, str]:
    draw = {"models": _models, "history": _history} | ({"indicators": _indicators} if evaluation.indicators else {})
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with fonts of its own
        return {name: _svg(make(evaluation)) for name, make in draw.items()}


def _models(evaluation: Evaluation) -> Figure:
    figure, names = Figure((_WIDTH, 3.6)), list(evaluation.models)
    for axes, (metric, label) in zip(figure.subplots(2, 3, sharey=True).flat, LABELS.items(), strict=True):
        figures = [getattr(metrics, metric) for metrics in evaluation.models.values()]
        _bars(axes, label, names, figures, [_COLOURS[name] for name in names])
    return figure


def _history(evaluation: Evaluation) -> Figure:
    figure, groups = Figure((_WIDTH, 3)), evaluation.by_history
    for axes, metric in zip(figure.subplots(1, 2), ("recall", "ndcg"), strict=True):
        for name in evaluation.models:
            values, whiskers = _columns([getattr(group.models[name], metric) for group in groups])
            places = [group.events for group in groups]
            axes.errorbar(places, values, whiskers, color=_COLOURS[name], marker="o", capsize=3, label=name)
        axes.set(title=LABELS[metric], xlabel="events in the user's history", ylim=(0, None))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


def _indicators(evaluation: Evaluation) -> Figure:
    names = ["".join(filter(str.isprintable, name[:_LONGEST_NAME])) for name in evaluation.indicators]
    figure = Figure((_WIDTH, 0.9 + 0.35 * len(names)))
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), ("recall", "ndcg"), strict=True):
        figures = [getattr(added, metric) for added in evaluation.indicators.values()]
        _bars(axes, f"{LABELS[metric]} added", names, figures, [_COLOURS[evaluation.scoring]])
        axes.axvline(0, color="black", linewidth=0.8)
    return figure


def _bars(axes: Axes, title: str, names: list[str], figures: Sequence[Estimate], colours: list[str]) -> None:
    values, whiskers = _columns(figures)
    axes.barh(range(len(names)), values, xerr=whiskers, color=colours, height=0.6, capsize=3, tick_label=names)
    axes.set(title=title, ylim=(len(names) - 0.5, -0.5))
    axes.locator_params("x", nbins=5)


def _columns(figures: Sequence[Estimate]) -> tuple[list[float], list[list[float]]]:
    whiskers = [[each.value - each.low for each in figures], [each.high - each.value for each in figures]]
    return [each.value for each in figures], whiskers


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
