"""A trained model, as programs use it."""

import logging
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from alsolike.config.query import Query, parse_query
from alsolike.config.values import as_path, id_text
from alsolike.data.ids import UNKNOWN
from alsolike.errors import QueryError
from alsolike.model import directory
from alsolike.model.answering import answers
from alsolike.model.parts import Parts
from alsolike.model.querying import QueryPath
from alsolike.model.results import Recommendations
from alsolike.progress import Progress, showing

if TYPE_CHECKING:
    import polars as pl

    from alsolike.model.batch import Batch
    from alsolike.model.report import TrainingReport

QuerySource = Mapping[str, Any] | str | None

log = logging.getLogger("alsolike")


class Model:
    """An immutable recommender, made by `train` or `load`. Any number of threads may query one at once."""

    def __init__(self, parts: Parts, report: TrainingReport | None = None) -> None:
        self.parts = parts
        self.report = report
        self._path = QueryPath(parts)

    def __repr__(self) -> str:
        indicators = ", ".join(indicator.name for indicator in self.parts.algorithm.indicators)
        items, users = len(self.parts.catalogue), len(self.parts.histories.users)
        return f"<Model of {items:,} items and {users:,} users: {indicators}>"

    def __reduce__(self) -> Any:
        raise TypeError("A model is not pickled. Use model.save(path), and alsolike.load(path) in each process.")

    def recommend(self, query: QuerySource = None, /, **fields: Any) -> Recommendations:
        """The best items for a query, given as keywords, or as a dict or JSON text with keywords on top.

        The fields are Harness's, in either spelling: `user`, `item`, `item_set`, `rules`, `num`, `from_`,
        `explain` and so on. With none, the result is the most popular items.
        """
        asked = _parse(query, fields)
        return answers(self._path, asked, self._path.prepare(asked))[0]

    def recommend_many(
        self,
        users: Any = None,
        *,
        items: Any = None,
        query: QuerySource = None,
        progress: Progress | bool | None = None,
        **fields: Any,
    ) -> pl.DataFrame:
        """A table of `user` (or `source`), `rank`, `item` and `score`, for one query asked of many subjects.

        Give `users` or `items`: a list, a table or a file of ids, or True for all that the model knows.
        """
        with showing(progress) as shown:
            return self._batch(users, items, _parse(query, fields), shown).to_table()

    def recommend_to_file(
        self,
        path: str | os.PathLike[str],
        users: Any = None,
        *,
        items: Any = None,
        query: QuerySource = None,
        progress: Progress | bool | None = None,
        **fields: Any,
    ) -> int:
        """Like `recommend_many`, but stream the table to a file. Returns the number of rows."""
        from alsolike.data.output import TableFile

        file = TableFile(path, inputs=(users, items))
        with showing(progress) as shown:
            return self._batch(users, items, _parse(query, fields), shown).write(file)

    def links(self, item: str) -> dict[str, dict[str, float]]:
        """For each indicator, the targets that `item` is linked to and their LLR, strongest first."""
        linked: dict[str, dict[str, float]] = {indicator.name: {} for indicator in self.parts.algorithm.indicators}
        if (code := self.parts.catalogue.ids.find(id_text(item))) != UNKNOWN:
            places, index = self._path.link_places(code), self.parts.links
            for weakness, term in sorted(zip(-index.llr[places], index.terms_of.values[places], strict=True)):
                indicator, target = self.parts.histories.terms.spell(term)
                linked[indicator][target] = -float(weakness)
        return linked

    def title(self, item: str) -> str | None:
        """An item's title, if its properties have one."""
        code = self.parts.catalogue.ids.find(id_text(item))
        return None if code == UNKNOWN else self.parts.catalogue.titles[code] or None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a new folder, or replace the model in one. No other folder is written to."""
        directory.save(self.parts, as_path(path))

    def _batch(self, users: Any, items: Any, query: Query, progress: Progress) -> Batch:
        from alsolike.model.batch import Batch

        if (users is None) == (items is None):
            raise QueryError("A batch needs either users or items: a list of ids, or True for all of them.")
        batch = Batch(self._path, query, *(("user", users) if items is None else ("item", items)), progress)
        for warning in batch.warnings:
            log.warning(warning)
        return batch


def load(path: str | os.PathLike[str]) -> Model:
    """Open a saved model. Its arrays are mapped, so processes that open the same one share its memory."""
    return Model(directory.open_parts(as_path(path)))


def _parse(query: QuerySource, fields: dict[str, Any]) -> Query:
    warnings: list[str] = []
    parsed = parse_query(query, fields, warnings)
    for warning in warnings:
        log.warning(warning)
    return parsed
