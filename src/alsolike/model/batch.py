"""One query for many users or items, through the same path as a single one."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from alsolike.config.query import Query
from alsolike.config.values import id_text
from alsolike.data.ids import UNKNOWN, Texts
from alsolike.data.output import Coded, Columns, TableFile, to_table
from alsolike.data.reading.columns import id_layout
from alsolike.data.reading.pieces import Intake, Piece, blank
from alsolike.data.reading.sources import name_of, read_pieces
from alsolike.errors import DataError, QueryError
from alsolike.kernels.sparse import look_up, offsets_of, row_numbers
from alsolike.kernels.threads import in_order, steps, thread_count
from alsolike.kernels.topk import unpack
from alsolike.model.explanation import rule_notes
from alsolike.model.querying import QueryPath
from alsolike.progress import Progress

_COLUMNS = ("user", "source", "rank", "item", "score")
_FEWEST_ROWS, _MOST_ROWS = 1 << 14, 1 << 20  # in one piece of the output


class Batch:
    """`subjects` are ids of the `role` "user" or "item": a list, a table, a file, or True for all."""

    def __init__(self, path: QueryPath, query: Query, role: str, subjects: Any, progress: Progress) -> None:
        if getattr(query, role) is not None:
            raise QueryError(f"A batch takes its {role}s from its list. Remove {role!r} from the query.")
        if query.explain:
            raise QueryError("A batch cannot be explained. Ask for one user or item at a time, or remove 'explain'.")
        self._path, self._role, self._progress = path, role, progress
        self._prepared = path.prepare(replace(query, **{role: ""}))
        self.warnings = list(rule_notes(path.parts, path.shelf, self._prepared.conditions))
        parts = path.parts
        known = parts.histories.users if role == "user" else parts.catalogue.ids
        if subjects is True:
            self._codes = np.delete(np.arange(len(known)), parts.catalogue.deleted if role == "item" else [])
            self._ids = known.series if len(self._codes) == len(known) else known.series.gather(self._codes)
        else:
            self._ids = _read_ids(subjects, role, progress, self.warnings)
            self._codes = known.find_each(Texts.of(self._ids))
            if unknown := np.count_nonzero(self._codes == UNKNOWN):
                self.warnings.append(f"The model does not know {unknown:,} of the {len(self._ids):,} {role}s.")
        self._items = parts.catalogue.ids.series
        rankings = [ranking.name for ranking in parts.algorithm.rankings] if query.with_ranks else []
        rankings = [f"ranks.{name}" if name in _COLUMNS else name for name in rankings]
        self._ranks = dict(zip(rankings, parts.catalogue.ranks.reshape(-1, len(parts.catalogue)), strict=False))

    def to_table(self) -> pl.DataFrame:
        pieces = in_order(lambda queries: to_table(self._piece(self._ids, self._items, queries)), self._tasks())
        return pl.concat(pieces, rechunk=False)

    def write(self, file: TableFile) -> int:
        return file.write(partial(self._piece, file.as_cells(self._ids), file.as_cells(self._items)), self._tasks())

    def _tasks(self) -> Iterator[slice]:
        count, num = len(self._codes), max(self._prepared.page.num, 1)
        self._progress.step("Recommending", count)
        rows = min(max(count * num // (4 * thread_count()), _FEWEST_ROWS), _MOST_ROWS)
        for queries in steps(count, max(1, rows // num)) if count else [slice(0, 0)]:
            yield queries
            self._progress.advance(queries.stop - queries.start)

    def _piece(self, ids: pl.Series, item_ids: pl.Series, queries: slice) -> Columns:
        shared, _, plan, page = self._prepared
        subjects = (shared.of_users if self._role == "user" else shared.of_items)(self._codes[queries])
        sizes, keys = self._path.run(subjects, plan, page)
        found, scores = unpack(keys)
        owners = row_numbers(offsets := offsets_of(sizes))
        ranks = np.arange(page.skip + 1, page.skip + 1 + len(keys), dtype=np.uint32)
        ranks -= look_up(offsets.astype(np.uint32), owners)
        return {
            "user" if self._role == "user" else "source": Coded(ids[queries], owners),
            "rank": pl.Series(ranks.view(np.int32)),
            "item": Coded(item_ids, found),
            "score": pl.Series(scores.astype(np.float64)),
            **{name: pl.Series(values[found], nan_to_null=True) for name, values in self._ranks.items()},
        }


def _read_ids(source: Any, role: str, progress: Progress, warnings: list[str]) -> pl.Series:
    """The distinct ids, in the order given."""
    if hasattr(source, "to_frame") and not hasattr(source, "columns"):  # a polars or pandas series
        source = source.to_frame(name=role)
    elif not isinstance(source, str | os.PathLike | Mapping) and not hasattr(source, "columns"):
        if not isinstance(source, Iterable):
            raise QueryError(f"Give the {role}s as a list, a table or a path, not as {type(source).__name__}.")
        try:
            given = getattr(source, "to_pylist", lambda: source)()
            source = pl.Series(
                role, [each if each is None or type(each) is str else id_text(each) for each in given], pl.String
            )
        except ValueError as fault:
            raise QueryError(f"One of the {role}s is not an id: {fault}.") from None
        source = source.to_frame()

    def ids_of(piece: Piece) -> pl.Series:
        piece.make_text(role)
        piece.reject(blank(piece.column(role)), f"no {role}")
        return piece.column(role)

    intake = Intake()
    pieces = list(read_pieces(source, f"{role}s", id_layout(role), ids_of, intake, progress))
    ids = pl.concat([pl.Series(dtype=pl.String), *pieces]).unique(maintain_order=True)
    if not len(ids) and isinstance(source, str | os.PathLike):
        raise DataError(f"{name_of(source, '')} has no {role}s. Give it a {role!r} column, and a row for each.")
    warnings += intake.summary(f"{role}s")
    return ids
