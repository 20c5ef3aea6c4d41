"""Reading a whole config, in Harness's layout or PredictionIO's."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from alsolike.config import lenient_json
from alsolike.config.algorithm import ALGORITHM, read_algorithm
from alsolike.config.engine import Config, EngineSettings, EventWindow
from alsolike.config.environment import substitute
from alsolike.config.spelling import InvalidError, Keys, Spelling, entries
from alsolike.config.values import duration_millis, duration_with_unit, id_text
from alsolike.errors import ConfigError, reason_of, shown

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]

_OTHER_ENGINES = {"cb", "navhinting", "urnavhinting", "scaffold"}
_CLEANERS = ("DBClean", "DBCleaner")
_READERS: dict[str, Callable[[Any], object]] = {
    "engineId": id_text,
    "ttl": duration_with_unit,
    "retrainEvery": duration_millis,
    "trainingWindow": duration_with_unit,
}
_CLEANER = Spelling(EngineSettings, readers=_READERS)
_CONFIG = Spelling(
    Config,
    "engineFactory",
    "dataset",
    "datasource",
    "algorithms",
    synonyms={"mirrorLocation": "mirrorContainer", "dataset.ttl": "ttl"},
    readers=_READERS,
    ignored="id comment description",
)
_DATASET = Keys("ttl", ignored="comment")
_PIO_PART = Keys("name", "params", ignored="comment")
_DATASOURCE = Keys("appName", "eventNames", "minEventsPerUser", "eventWindow", ignored="name comment")
_EVENT_WINDOW = Spelling(EventWindow, readers={"duration": duration_millis}, ignored="comment")


class Document(NamedTuple):
    """A config as it was written, and what to call it in messages."""

    content: object
    name: str


def open_config(source: ConfigSource) -> Document:
    """Take a config from a mapping, from JSON text or from a file."""
    if isinstance(source, Mapping):
        return Document(dict(source), "The config")
    if not isinstance(source, str | os.PathLike):
        raise ConfigError(f"A config is a path, JSON text or a dict, not {shown(source)}.")
    if isinstance(source, str) and source.lstrip().startswith("{"):
        text, name = source, "The config"
    else:
        name = f"The config {source}"
        try:
            with Path(source).open(encoding="utf-8-sig") as file:
                text = file.read(lenient_json.MOST_BYTES + 1)
        except OSError as fault:
            raise ConfigError(f"{name} cannot be read: {reason_of(fault)}. Check the path.") from None
        except UnicodeError:
            raise ConfigError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    return Document(lenient_json.decode(text, name, ConfigError), name)


def parse_config(
    document: Document,
    warnings: list[str],
    *,
    primary: str | None = None,
    event_names: Sequence[str] = (),
    overrides: Mapping[str, object] | None = None,
) -> Config:
    """Check a config and fill in its defaults.

    `event_names` become the indicators if it lists none, and `overrides` replace keys of its `algorithm`.
    """

    def read(content: object, warnings: list[str]) -> Config:
        top = _CONFIG.pick(content, "", warnings)
        _check_factory(top.get("engineFactory", "UREngine"))
        if "algorithms" in top and "algorithm" not in top:
            algorithm, path = _unfold_pio(top, warnings)
        elif "algorithm" in top:
            algorithm, path = ALGORITHM.pick(top["algorithm"], "algorithm", warnings), "algorithm"
            top |= _DATASET.pick(top.get("dataset", {}), "dataset", warnings)
        else:
            raise InvalidError("", 'the key "algorithm" is required, like {"algorithm": {"indicators": ["buy"]}}')
        algorithm = {"indicators": event_names} | algorithm | ALGORITHM.pick(overrides or {}, "", warnings)
        top["algorithm"] = read_algorithm(algorithm, path, primary, warnings)
        return _CONFIG.build(_with_event_window(top, warnings), "")

    return _read(document, read, warnings)


def parse_engine(document: Document, warnings: list[str]) -> EngineSettings:
    """The `Config` of a recommender, or the plain settings of a db-cleaner engine."""

    def read_cleaner(content: object, warnings: list[str]) -> EngineSettings:
        top = _CONFIG.pick(content, "", warnings)
        _unfold_datasource(top, warnings)
        if "appName" not in top:
            raise InvalidError("datasource.params", 'the key "appName" is required: it names the events to clean')
        return _CLEANER.build(_with_event_window(top, warnings), "")

    return _read(document, read_cleaner, warnings) if is_cleaner(document) else parse_config(document, warnings)


def is_cleaner(document: Document) -> bool:
    factory = _read(document, lambda content, _: str(_CONFIG.pick(content, "", None).get("engineFactory")), [])
    return factory.rpartition(".")[2] in _CLEANERS


def engine_id_of(document: Document) -> str | None:
    """The id as it is written, whatever else is wrong with the config."""
    try:
        top = _CONFIG.pick(document.content, "", None)
        if "datasource" in top:
            _unfold_datasource(top, [])
        return id_text(written) if (written := top.get("engineId", top.get("appName"))) is not None else None
    except (InvalidError, ValueError) as fault:
        raise ConfigError(f"{document.name} is not valid: {fault}") from None


def _with_event_window(top: dict[str, Any], warnings: list[str]) -> dict[str, Any]:
    if "eventWindow" in top:
        top["eventWindow"] = _EVENT_WINDOW.read(top["eventWindow"], "eventWindow", warnings)
    return top


def _read[Shape](document: Document, read: Callable[[object, list[str]], Shape], warnings: list[str]) -> Shape:
    try:
        read(substitute(document.content, [], for_messages=True), [])  # so that an error quotes no variable's value
    except InvalidError as fault:
        raise ConfigError(f"{document.name} is not valid: {fault}") from None
    return read(substitute(document.content, warnings), warnings)


def _check_factory(factory: object) -> None:
    parts = str(factory).split(".")
    if parts[-1] not in ("UREngine", "RecommendationEngine") or _OTHER_ENGINES.intersection(parts):
        raise InvalidError(
            "engineFactory",
            f"{shown(factory, 90)} is not the Universal Recommender. Use 'com.actionml.engines.ur.UREngine'",
        )


def _unfold_datasource(top: dict[str, Any], warnings: list[str]) -> dict[str, Any]:
    """Move a PredictionIO data source's settings into `top`. Returns those that belong to the algorithm."""
    datasource = _PIO_PART.pick(top.get("datasource", {}), "datasource", warnings)
    source = _DATASOURCE.pick(datasource.get("params", {}), "datasource.params", warnings)
    top.pop("ttl", None)
    top["style"] = "pio"
    top |= {key: source.pop(key) for key in ("appName", "eventWindow") if key in source}
    top.setdefault("engineId", top.get("appName", "default"))
    return source


def _unfold_pio(top: dict[str, Any], warnings: list[str]) -> tuple[dict[str, Any], str]:
    """The algorithm's keys and their path."""
    source = _unfold_datasource(top, warnings)
    for entry, place in entries(top["algorithms"], "algorithms"):
        part = _PIO_PART.pick(entry, place, warnings)
        if part.get("name") == "ur":
            path = f"{place}.params"
            return ALGORITHM.pick(source, path, warnings) | ALGORITHM.pick(part.get("params", {}), path, warnings), path
    raise InvalidError("algorithms", 'no entry has "name": "ur". Give the recommender\'s entry that name')
