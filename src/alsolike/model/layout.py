"""A model's parts as named flat arrays, and back. Kernels check no bounds, so every index is checked here."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from alsolike.algorithms.cco.classic import LinkIndex
from alsolike.algorithms.cco.learned.evidence import Shape
from alsolike.algorithms.cco.learned.features import widths
from alsolike.algorithms.cco.learned.network import UNITS, Network
from alsolike.algorithms.cco.learned.scorer import Learned
from alsolike.algorithms.cco.learned.tables import Tables, profile_width
from alsolike.config.engine import Algorithm
from alsolike.data.histories import Histories, Terms
from alsolike.data.ids import Ids, Texts
from alsolike.data.properties import Properties
from alsolike.kernels.arrays import Longs, frozen
from alsolike.kernels.hashing import READ_PAST_END
from alsolike.kernels.sparse import Rows
from alsolike.model.parts import Catalogue, Parts

Arrays = Mapping[str, NDArray[Any]]


class DamageError(Exception):
    """The arrays are not those of a whole model."""


def to_arrays(parts: Parts) -> Arrays:
    catalogue, histories, properties = parts.catalogue, parts.histories, parts.catalogue.properties
    named: dict[str, Texts | Rows | NDArray[Any]] = {
        "items": catalogue.ids,
        "titles": catalogue.titles,
        "deleted": catalogue.deleted,
        "ranks": catalogue.ranks,
        "property-names": properties.names,
        "property-holder-counts": properties.holder_counts,
        "property-value-counts": properties.value_counts,
        "tags": properties.tags,
        "tagged": properties.tagged,
        "numbered": properties.numbered,
        "numbers": properties.numbers,
        "dated": properties.dated,
        "dates": properties.dates,
        "users": histories.users,
        "histories": histories.events,
        "times": histories.times,
        "terms": histories.terms.keys,
        "term-starts": histories.terms.starts,
        "term-items": parts.term_items,
        "links": parts.links.terms_of,
        "link-llr": parts.links.llr,
        "postings": parts.links.items_of,
        "weights": parts.links.weights,
    }
    if parts.learned:
        named |= {f"learned.{name.replace('_', '-')}": part for name, part in parts.learned.tables._asdict().items()}
        named["network.weights"], named["network.bounds"] = parts.learned.network
    arrays = {}
    for name, part in named.items():
        if isinstance(part, np.ndarray):
            arrays[name] = part
        else:
            members = ("offsets", "values", "text", "slots")
            arrays |= {f"{name}.{member}": getattr(part, member) for member in members if hasattr(part, member)}
    return arrays


def from_arrays(algorithm: Algorithm, arrays: Arrays) -> Parts:
    read = _Reader(arrays)
    items, users, terms, names, tags = map(read.ids, ("items", "users", "terms", "property-names", "tags"))
    numbered, dated = read.rows("numbered", len(names), len(items)), read.rows("dated", len(names), len(items))
    properties = Properties(
        names,
        read.array("property-holder-counts", np.int64, len(names)),
        read.array("property-value-counts", np.int64, len(names)),
        tags,
        read.rows("tagged", len(tags), len(items)),
        numbered,
        read.array("numbers", np.float64, len(numbered.values)),
        dated,
        read.array("dates", np.int64, len(dated.values)),
    )
    _require(bool((properties.holder_counts > 0).all()), "property-holder-counts")
    catalogue = Catalogue(
        items,
        read.texts("titles", len(items)),
        read.array("deleted", np.uint32, below=len(items)),
        read.array("ranks", np.float64, len(algorithm.rankings) * len(items)),
        properties,
    )
    starts = read.offsets("term-starts", len(algorithm.histories), len(terms))
    events = read.rows("histories", len(users), len(terms))
    learned = _learned(read, len(algorithm.indicators), starts, len(items)) if "network.weights" in arrays else None
    times = read.array("times", np.int64, len(events.values) if learned and len(learned.tables.clock) else 0)
    histories = Histories(users, events, Terms(starts, terms), times)
    terms_of = read.rows("links", len(algorithm.indicators) * len(items), len(terms))
    links = LinkIndex(
        terms_of,
        read.array("link-llr", np.float32, len(terms_of.values)),
        read.rows("postings", len(terms), len(items)),
        read.array("weights", np.float32, len(terms)),
    )
    _require(len(items) > 0 and bool((links.weights >= 0).all()), "weights")
    term_items = read.array("term-items", np.uint32, len(terms), len(items) + 1)
    return Parts(algorithm, catalogue, histories, term_items, links, learned)


def _learned(read: _Reader, indicators: int, term_starts: Longs, items: int) -> Learned:
    terms, targets = int(term_starts[-1]), read.array("learned.targets", np.uint32, below=items)
    clock = read.array("learned.clock", np.int64)
    _require(len(clock) == 0 or (len(clock) == 2 and clock[1] > 0), "learned.clock")
    tables = Tables(
        read.offsets("learned.offsets", terms + items, len(targets)),
        targets,
        read.array("learned.weights", np.uint16, 4 * len(targets)),
        read.array("learned.own-items", np.uint32, terms, items + 1),
        read.array("learned.own-bonuses", np.float32, indicators),
        read.array("learned.leanings", np.float32, 2 * items),
        read.array("learned.profiles", np.uint16, profile_width(indicators, timed=len(clock) > 0) * items),
        clock,
    )
    of_item, of_query = widths(Shape.of(indicators, timed=len(clock) > 0))
    weights = read.array("network.weights", np.float32, (of_item + of_query + 1) * UNITS)
    return Learned(tables, Network(weights, read.array("network.bounds", np.float32, 2 * of_query)))


def _require(condition: bool, name: str) -> None:
    if not condition:
        raise DamageError(f"its array {name} is missing or does not fit the others")


class _Reader:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    def array(self, name: str, dtype: DTypeLike, length: int | None = None, below: int | None = None) -> NDArray[Any]:
        _require(name in self._arrays, name)
        array = frozen(np.asarray(self._arrays[name]))
        _require(array.dtype == dtype and array.ndim == 1 and length in (None, len(array)), name)
        _require(below is None or not len(array) or array.max() < below, name)
        return array

    def offsets(self, name: str, height: int | None, end: int) -> NDArray[Any]:
        offsets = self.array(name, np.int64, None if height is None else height + 1)
        _require(len(offsets) > 0 and offsets[0] == 0 and offsets[-1] == end, name)
        _require(bool((offsets[1:] >= offsets[:-1]).all()), name)
        return offsets

    def rows(self, name: str, height: int, width: int) -> Rows:
        values = self.array(f"{name}.values", np.uint32, below=width)
        return Rows(self.offsets(f"{name}.offsets", height, len(values)), values)

    def texts(self, name: str, count: int | None = None) -> Texts:
        text = self.array(f"{name}.text", np.uint8)
        return Texts(self.offsets(f"{name}.offsets", count, len(text) - READ_PAST_END), text)

    def ids(self, name: str) -> Ids:
        texts = self.texts(name)
        slots = self.array(f"{name}.slots", np.uint32, below=len(texts) + 1)
        _require(len(slots) > 0 and slots.min() == 0, f"{name}.slots")
        return Ids(texts.offsets, texts.text, slots)
