"""Making, changing and deleting engines."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from alsolike.config.engine import Algorithm, Config, EngineSettings
from alsolike.config.environment import masked
from alsolike.config.parse import Document, is_cleaner, parse_engine
from alsolike.config.values import as_path
from alsolike.data.event_json import EARLIEST
from alsolike.errors import ConfigError, NotFoundError, did_you_mean, shown
from alsolike.service.mirror import Mirror, folder_name
from alsolike.store.engines import EngineRow
from alsolike.store.events import View
from alsolike.store.store import Store

LONGEST_ENGINE_ID = 200  # once it is escaped, as the name of a folder

log = logging.getLogger("alsolike")


@dataclass(frozen=True)
class Engine:
    number: int
    id: str
    dataset: int
    config: str  # as it was sent

    @classmethod
    def of(cls, row: EngineRow) -> Engine:
        return cls(*row)

    @cached_property
    def document(self) -> dict[str, Any]:
        return msgspec.json.decode(self.config, type=dict[str, Any])

    @cached_property
    def settings(self) -> EngineSettings:
        """This can fail, if the server's environment is no longer what the config needs."""
        return parse_engine(Document(self.document, f"The config of the engine {shown(self.id)}"), [])

    @cached_property
    def usable_settings(self) -> EngineSettings:
        """For work on all engines, which one of them must not stop."""
        try:
            return self.settings
        except ConfigError:
            return EngineSettings()

    @cached_property
    def algorithm(self) -> Algorithm | None:
        """None for a db-cleaner."""
        return self.settings.algorithm if isinstance(self.settings, Config) else None

    @cached_property
    def indicator_events(self) -> frozenset[str]:
        indicators = self.algorithm.indicators if self.algorithm else ()
        return frozenset(event for indicator in indicators for event in indicator.events)

    @cached_property
    def mirror(self) -> Mirror | None:
        return Mirror.of(self.settings, self.id)

    def masked(self, text: str) -> str:
        """For a status or the log, which must not give away the server's variables."""
        return masked(text, self.config)

    def report_of(self, report: object) -> str:
        return msgspec.json.encode(masked(msgspec.to_builtins(report, enc_hook=dict), self.config)).decode()

    def view(self, now: int) -> View:
        return View(self.dataset, expired_until(self.settings.ttl, now), self.settings.style == "pio")


def expired_until(ttl: int | None, now: int) -> int:
    return EARLIEST - 1 if ttl is None else now - ttl


def all_engines(store: Store) -> dict[str, Engine]:
    return {row.id: Engine.of(row) for row in store.engines.all()}


def no_such_engine(engine_id: str, known: Iterable[str] = ()) -> NotFoundError:
    return NotFoundError(f"There is no engine {shown(engine_id)}.{did_you_mean(engine_id, known)}")


def find_engine(store: Store, engine_id: str) -> Engine:
    engines = all_engines(store)
    if engine_id not in engines:
        raise no_such_engine(engine_id, engines)
    return engines[engine_id]


def retentions(store: Store, engines: Iterable[Engine]) -> dict[int, int]:
    """The ttl of each dataset that has one: the longest of its engines'. An app's events never expire."""
    ttls: dict[int, list[int | None]] = {dataset.id: [None] for dataset in store.datasets.all() if dataset.is_app}
    for engine in engines:
        ttls.setdefault(engine.dataset, []).append(engine.usable_settings.ttl)
    return {dataset: max(filter(None, each)) for dataset, each in ttls.items() if all(each)}


def create_engine(store: Store, document: Document) -> tuple[str, list[str]]:
    """Returns its id, and warnings about the config."""
    warnings: list[str] = []
    settings = parse_engine(document, warnings)
    engine_id = settings.engine_id or settings.app_name
    if engine_id is None:
        raise ConfigError(f'{document.name} is not valid: the key "engineId" is required.')
    if not engine_id.isprintable() or engine_id in ("*", ".", "..") or len(folder_name(engine_id)) > LONGEST_ENGINE_ID:
        raise ConfigError(
            f"{document.name} is not valid: {shown(engine_id)} cannot be an engineId. Use a printable name of up to "
            f"{LONGEST_ENGINE_ID} letters, other than *, . and .."
        )
    _check_places(settings, engine_id, warnings)
    with store.writing():
        if existing := all_engines(store).get(engine_id):
            fix = "Update that one, or give" if _are_alike(existing, document) else "Give"
            raise ConfigError(f"There is an engine {shown(engine_id)} already. {fix} this one another engineId.")
        dataset = store.datasets.ensure(_dataset_name(settings, engine_id))
        store.engines.add(engine_id, dataset.id, msgspec.json.encode(document.content).decode())
    log.info("Created the engine %s.", shown(engine_id))
    return engine_id, warnings


def update_engine(store: Store, engine_id: str, document: Document) -> list[str]:
    warnings: list[str] = []
    find_engine(store, engine_id)
    settings = parse_engine(document, warnings)
    if settings.engine_id not in (None, engine_id):
        raise ConfigError(
            f"{document.name} is for the engine {shown(settings.engine_id)}, not {shown(engine_id)}. "
            "Make the ids agree."
        )
    _check_places(settings, engine_id, warnings)
    with store.writing():
        engine, dataset = find_engine(store, engine_id), store.datasets.find(_dataset_name(settings, engine_id))
        if dataset is None or dataset.id != engine.dataset:
            raise ConfigError(
                f"{document.name} changes sharedDBName or appName, which would part the engine from its events. "
                "Keep the name, or make a new engine."
            )
        if not _are_alike(engine, document):
            raise ConfigError(
                f"{document.name} would make a db-cleaner of a recommender, or the reverse. "
                "Give it an engineId of its own, and add it."
            )
        store.engines.update(engine.number, msgspec.json.encode(document.content).decode())
    log.info("Updated the config of the engine %s.", shown(engine_id))
    return warnings


def delete_engine(store: Store, engine_id: str) -> None:
    """Its events go too, unless another engine or an app has them."""
    with store.writing():
        engine = find_engine(store, engine_id)
        store.engines.remove(engine.number)
        store.jobs.remove_all(engine.number)
        store.models.retire_all(engine.number)
        kept = {row.dataset for row in store.engines.all()} | {each.id for each in store.datasets.all() if each.is_app}
        if engine.dataset not in kept:
            store.datasets.drop(engine.dataset)
    log.info("Deleted the engine %s.", shown(engine_id))


def _are_alike(engine: Engine, document: Document) -> bool:
    return is_cleaner(Document(engine.document, "")) == is_cleaner(document)


def _dataset_name(settings: EngineSettings, engine_id: str) -> str:
    return settings.shared_data or settings.app_name or engine_id


def _check_places(settings: EngineSettings, engine_id: str, warnings: list[str]) -> None:
    if mirror := Mirror.of(settings, engine_id):
        mirror.check()
    elif settings.mirror_type or settings.mirror_container:
        warnings.append("Nothing is mirrored: that takes both mirrorType and mirrorContainer.")
    if folder := model_folder(settings):
        nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
        if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):  # noqa: PTH112 - it never raises
            raise ConfigError("modelContainer is not a folder that the server can write to. Name one, or leave it out.")
    elif settings.model_container:
        warnings.append("modelContainer is not a local folder, so models are kept in the data folder.")
    if settings.names_cluster:
        warnings.append("sparkConf.master names a cluster, but training runs on the server's machine.")


def model_folder(settings: EngineSettings) -> Path | None:
    """None for the data folder."""
    container = (settings.model_container or "").removeprefix("file://")
    return as_path(container).absolute() if container and "://" not in container else None
