"""What one worker knows of engines, models and credentials. One small read tells whether it is still true."""

from alsolike.service.engines import Engine, no_such_engine, retentions
from alsolike.service.mirror import Mirror
from alsolike.store.credentials import AccessKey, Account
from alsolike.store.datasets import Dataset
from alsolike.store.models import ModelRow
from alsolike.store.store import Revisions, Store


class Registry:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.revisions = Revisions(-1, -1)
        self.engines: dict[str, Engine] = {}
        self.refresh()

    def refresh(self) -> None:
        revisions = self._store.revisions()
        if revisions.setup != self.revisions.setup:
            self._read()
        self.revisions = revisions

    def _read(self) -> None:
        store, parsed = self._store, {engine: engine for engine in self.engines.values()}
        with store.reading():
            self.engines = {each.id: parsed.get(each, each) for each in map(Engine.of, store.engines.all())}
            self.retentions = retentions(store, self.engines.values())
            self.datasets: dict[tuple[str, str], Dataset] = {each[1:3]: each for each in store.datasets.all()}
            self.models: list[ModelRow] = [each for each in store.models.all() if each.role == "current" or each.staged]
        self.mirrors: dict[int, list[Mirror]] = {}  # of the engines on each dataset
        for engine in self.engines.values():
            if mirror := Mirror.of(engine.usable_settings, engine.id):
                self.mirrors.setdefault(engine.dataset, []).append(mirror)
        self.current_models = {model.engine: model for model in self.models if model.role == "current"}
        self._accounts: dict[str, Account] = {}
        self._access_keys: dict[str, AccessKey] = {}

    def engine(self, engine_id: str) -> Engine:
        if engine_id not in self.engines:
            raise no_such_engine(engine_id)
        return self.engines[engine_id]

    def account(self, account_id: str) -> Account | None:
        if account_id not in self._accounts and (found := self._store.accounts.get(account_id)):
            self._accounts[account_id] = found
        return self._accounts.get(account_id)

    def access_key(self, key_hash: str) -> AccessKey | None:
        if key_hash not in self._access_keys and (found := self._store.access_keys.get(key_hash)):
            self._access_keys[key_hash] = found
        return self._access_keys.get(key_hash)
