"""The parts of the store, on one database."""

from typing import NamedTuple, Self

from alsolike.store.changes import Changes
from alsolike.store.credentials import AccessKeys, Accounts
from alsolike.store.database import Database
from alsolike.store.datasets import Datasets
from alsolike.store.engines import Engines
from alsolike.store.events import Events
from alsolike.store.imports import Imports
from alsolike.store.jobs import Jobs
from alsolike.store.lookups import Lookups
from alsolike.store.models import Models
from alsolike.store.tallies import Tallies


class Revisions(NamedTuple):
    setup: int  # of engines, models, datasets and credentials
    items: int


class Store:
    """Calls within `writing()` share one transaction. Any other write is one of its own."""

    def __init__(self, database: Database) -> None:
        self.database, self.reading, self.writing = database, database.reading, database.writing
        self.datasets, self.events, self.changes = Datasets(database), Events(database), Changes(database)
        self.lookups, self.tallies, self.imports = Lookups(database), Tallies(database), Imports(database)
        self.engines, self.models, self.jobs = Engines(database), Models(database), Jobs(database)
        self.accounts, self.access_keys = Accounts(database), AccessKeys(database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def revisions(self) -> Revisions:
        return Revisions(*self.database.rows("SELECT setup, items FROM revisions")[0])
