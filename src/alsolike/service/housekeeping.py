"""Deleting what is no longer wanted: replaced models, dropped datasets and expired events."""

import logging
import shutil
import threading

from alsolike.config.engine import EventWindow
from alsolike.config.values import now_millis
from alsolike.errors import StoreError
from alsolike.progress import Progress
from alsolike.service.home import Home
from alsolike.service.registry import Registry
from alsolike.store.cleaning import Cleaner
from alsolike.store.store import Store

_SECONDS_BETWEEN_LOOKS, _SECONDS_AFTER_FAULT = 0.25, 30
# Queries and training never see an expired event, so deleting it can wait. A mistaken ttl can be mended meanwhile.
_BETWEEN_EXPIRIES = 3_600_000

log = logging.getLogger("alsolike")


class Housekeeper:
    def __init__(self, home: Home, store: Store) -> None:
        self._home, self._store, self._registry = home, store, Registry(store)
        self._expired = dict.fromkeys(self._registry.retentions.items(), 0)  # when each dataset and ttl was purged

    def work_until(self, stopping: threading.Event) -> None:
        """Every step is a transaction of its own, so the process may end at any moment."""
        pause = 0.0
        while not stopping.wait(pause):
            pause = _SECONDS_BETWEEN_LOOKS
            try:
                self.tidy()
            except Exception as fault:
                log.error(
                    "Old data could not be deleted, and will be later. %s",
                    fault,
                    exc_info=not isinstance(fault, StoreError),
                )
                pause = _SECONDS_AFTER_FAULT

    def tidy(self) -> None:
        remove_retired_models(self._home, self._store)
        self._store.datasets.sweep()
        self._registry.refresh()
        self._expired = {pair: self._expired.get(pair, now_millis()) for pair in self._registry.retentions.items()}
        for (dataset, ttl), last in self._expired.items():
            if (now := now_millis()) - last >= _BETWEEN_EXPIRIES:
                cleaned = Cleaner(self._store.database, dataset).clean(EventWindow(duration=ttl), now, Progress())
                self._expired[dataset, ttl] = now
                if cleaned.too_old:
                    log.info("Deleted %s events that were older than their ttl.", f"{cleaned.too_old:,}")
                return  # a ttl may have been lengthened meanwhile


def remove_retired_models(home: Home, store: Store) -> None:
    for model in store.models.all():
        if model.role == "retired":
            shutil.rmtree(home.path / model.path, ignore_errors=True)
            store.models.remove(model.id)
