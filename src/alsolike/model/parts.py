"""What a model is made of."""

from dataclasses import dataclass

from alsolike.algorithms.cco.classic import LinkIndex
from alsolike.algorithms.cco.learned.scorer import Learned
from alsolike.config.engine import Algorithm
from alsolike.data.histories import Histories
from alsolike.data.ids import Ids, Texts
from alsolike.data.properties import Properties
from alsolike.kernels.arrays import Codes, Doubles


@dataclass(frozen=True)
class Catalogue:
    """The items that can be recommended.

    They are numbered in backfill order: by each ranking, then by id. So the lower number wins every tie.
    """

    ids: Ids
    titles: Texts  # empty where there is none
    deleted: Codes  # still linked, and never shown
    ranks: Doubles  # every item's value in one ranking, then in the next; NaN where unranked
    properties: Properties

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Parts:
    algorithm: Algorithm
    catalogue: Catalogue
    histories: Histories
    term_items: Codes  # the item with each term's id, or the number of items where there is none
    links: LinkIndex
    learned: Learned | None = None  # None under classic scoring
