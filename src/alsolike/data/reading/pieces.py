"""What every reader yields, and the account of what was read and left out."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import InitVar, dataclass, field

import polars as pl

from alsolike.config.values import EXACT_FLOATS
from alsolike.errors import DataError, shown

EXAMPLES = 5


@dataclass(frozen=True)
class Origin:
    """The file or table that a piece came from."""

    name: str
    unit: str  # "line" or "row"
    columns: Sequence[str]
    roles: dict[str, str]  # the column that plays each role
    untyped: bool = False  # every cell is text, whatever it stands for

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"


@dataclass
class Piece:
    """Some rows under their own column names, each with its line or row number."""

    origin: Origin
    table: pl.DataFrame
    lines: pl.Series
    faults: list[tuple[int, str, str]] = field(default_factory=list)  # line, reason, detail: the first few
    left_out: Counter[str] = field(default_factory=Counter)

    def column(self, role: str) -> pl.Series:
        return self.table[self.origin.roles[role]]

    def keep(self, wanted: pl.Series) -> None:
        self.table, self.lines = self.table.filter(wanted), self.lines.filter(wanted)

    def extend(self, later: Piece) -> None:
        self.table = pl.concat([self.table, later.table.select(self.table.columns)], rechunk=True)
        self.lines = pl.concat([self.lines, later.lines])
        self.faults += later.faults
        self.left_out += later.left_out

    def fault(self, line: int, reason: str, detail: str = "") -> None:
        """Count a line that never became a row."""
        self.left_out[reason] += 1
        if self.left_out[reason] <= EXAMPLES:
            self.faults.append((line, reason, detail))

    def reject(self, unusable: pl.Series, reason: str, role: str | None = None) -> None:
        """Drop and count rows. The examples quote their value for `role`."""
        if unusable.any():
            self.left_out[reason] += int(unusable.sum())
            for row in unusable.arg_true().head(EXAMPLES):
                self.faults.append((self.lines[row], reason, shown(self.column(role)[row]) if role else ""))
            self.keep(~unusable)

    def make_text(self, *roles: str) -> None:
        present = (self.column(role) for role in roles if role in self.origin.roles)
        if converted := [as_text(cells, self.origin.name) for cells in present if cells.dtype != pl.String]:
            self.table = self.table.with_columns(converted)


# Reading a piece is put off, so that it can happen on another thread. The number is its size on disk.
PendingPiece = tuple[Callable[[], Piece], int]


def line_numbers(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, eager=True)


def as_text(cells: pl.Series, source: str) -> pl.Series:
    """Ids or tags as text, as `id_text` makes a single one."""
    place = f"{source}: the column {shown(cells.name)}"
    if cells.dtype.is_float():  # pandas makes floats of whole numbers when one is missing
        cells = cells.fill_nan(None)
        if (cells.abs() >= (EXACT_FLOATS if cells.dtype == pl.Float64 else 2**24)).any():
            raise DataError(f"{place} holds ids as floats too large to be exact. Store them as text.")
        return cells.cast(pl.String).zip_with(cells != cells.floor(), cells.cast(pl.Int64).cast(pl.String))
    if cells.dtype.is_decimal():
        return cells.cast(pl.String).str.replace(r"\.0*$", "")
    with suppress(pl.exceptions.PolarsError):
        if not cells.dtype.is_nested():
            return cells.cast(pl.String)
    raise DataError(f"{place} holds {cells.dtype} values. Store one text or number in each cell.")


def blank(cells: pl.Series) -> pl.Series:
    return (cells == "").fill_null(True) if cells.dtype == pl.String else cells.is_null()


@dataclass
class Intake:
    """What was read from one source, and what was left out."""

    rows: int = 0
    files: int = 0
    columns: dict[str, str] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    quotes_rows: InitVar[bool] = True  # not where the account is kept, and would outlive an erased user

    def __post_init__(self, quotes_rows: bool) -> None:
        self._quotes_rows = quotes_rows

    def count(self, piece: Piece) -> None:
        self.rows += len(piece.table) + piece.left_out.total()
        self.columns = self.columns or piece.origin.roles
        self.left_out += piece.left_out
        for line, reason, detail in sorted(piece.faults)[: EXAMPLES - len(self.examples)]:
            self.examples.append(
                f"{piece.origin.place(line)}: {reason}" + (f" ({detail})" if detail and self._quotes_rows else "")
            )

    def summary(self, noun: str) -> list[str]:
        """A sentence on the rows that were left out, if any were."""
        reasons = ", ".join(f"{reason} ({count:,})" for reason, count in self.left_out.most_common())
        examples = f" The first: {'; '.join(self.examples)}." if self.examples else ""
        return [f"Of {self.rows:,} rows of {noun}, some were left out: {reasons}.{examples}"] if reasons else []

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
