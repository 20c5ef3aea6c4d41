"""Property values of any type, as rows of tags, numbers and dates."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress

import polars as pl

from alsolike.config import lenient_json
from alsolike.config.spelling import folded, respelt
from alsolike.config.values import EXACT_FLOATS
from alsolike.data.properties import NUMBER, json_values_of, tags_of
from alsolike.data.reading.pieces import as_text
from alsolike.data.reading.times import LIKE_A_DATE, ORDERS, read_times, settle
from alsolike.errors import DataError, shown

VALUES = {"item": pl.String, "name": pl.String, "tag": pl.String, "number": pl.Float64, "date": pl.Int64}
TITLES = ("title", "name", "itemname", "productname", "producttitle", "label", "description")


def title_among(names: Iterable[str]) -> str | None:
    """The property that is shown as an item's title."""
    return min(
        (name for name in names if folded(name) in TITLES),
        key=lambda name: (TITLES.index(folded(name)), name),
        default=None,
    )


def json_values(properties: Iterable[tuple[str, str, object]]) -> pl.DataFrame:
    """Rows for each item, property name and decoded JSON value."""
    rows = [
        (item, name, None, each, None) if isinstance(each, float) else (item, name, each, None, None)
        for item, name, value in properties
        for each in json_values_of(value)
    ]
    return pl.DataFrame(rows, schema=VALUES, orient="row")


def column_values(items: pl.Series, cells: pl.Series, warn: Callable[[str], None], *, untyped: bool) -> pl.DataFrame:
    """Rows for one column of an items table. In an `untyped` one, each cell's text shows its type."""
    name, table = cells.name, pl.DataFrame({"item": items, "cell": cells})
    cell = pl.col("cell")
    if untyped:
        table = _typed_by_text(table)
    elif isinstance(cells.dtype, pl.Datetime | pl.Date):
        table = table.select("item", tag=cell.cast(pl.String), date=cell.dt.epoch("ms"))
    elif cells.dtype.is_numeric():
        number = cell.cast(pl.String).cast(pl.Float64) if cells.dtype == pl.Float32 else cell.cast(pl.Float64)
        exact = number.abs() < EXACT_FLOATS
        too_long = cell.cast(pl.String) if cells.dtype.is_integer() else None
        table = table.select("item", number=pl.when(exact).then(number), tag=pl.when(~exact).then(too_long))
    else:
        if isinstance(cells.dtype, pl.List | pl.Array):
            table = table.explode("cell")
        try:
            table = table.select("item", tag=as_text(table["cell"].alias(name), "The items"))
        except DataError:
            warn(f"The item property {shown(name)} was not read: its values are {cells.dtype}.")
            table = table.clear().select("item")
    table = pl.concat([pl.DataFrame(schema=VALUES), table.with_columns(name=pl.lit(name))], how="diagonal_relaxed")
    return table.filter((pl.col("tag") != "") | pl.col("number").is_not_null())


def as_number(text: pl.Expr) -> pl.Expr:
    """Numbers as people write them, or null. 1,234 could be either of two, so it is not one."""
    text = text.str.strip_chars()
    decimal_comma = text.str.contains(r"^-?(?:\d+|\d{1,3}(?:[.\s]\d{3})+),\d+$")
    grouped = text.str.contains(r"^-?\d{1,3}(?:[,\s]\d{3})+(?:\.\d+)?$")
    plain = (
        pl.when(text.str.contains(r"^-?[1-9]\d{0,2},\d{3}$"))
        .then(None)
        .when(decimal_comma)
        .then(text.str.replace_all(r"[.\s]", "").str.replace(",", "."))
        .when(grouped)
        .then(text.str.replace_all(r"[,\s]", ""))
        .otherwise(text)
    )
    return plain.str.extract(NUMBER, 0).cast(pl.Float64)


def _typed_by_text(table: pl.DataFrame) -> pl.DataFrame:
    cell = pl.col("cell")
    # Where other cells have a decimal comma, 1.300 is a thousand and three hundred.
    has_thousands = cell.str.contains(r"^-?[1-9]\d{0,2}(?:\.\d{3})+$") & cell.str.contains(r"^-?[\d.]+,\d\d?$").any()
    table = table.with_columns(number=as_number(pl.when(has_thousands).then(cell + ",0").otherwise(cell)))
    is_number, is_list = pl.col("number").is_not_null(), cell.str.contains(r"^\[.*\]$")
    as_written = pl.when(~cell.str.strip_chars().str.contains(NUMBER)).then(cell)  # 114 552 may be a postcode
    numbers, lists = table.filter(is_number).select("item", "number", tag=as_written), table.filter(is_list)
    members = {text: _members(text) for text in lists["cell"].unique()}
    listed = lists.select("item", tag=pl.Series([members[text] for text in lists["cell"]], dtype=pl.List(pl.String)))
    others = table.filter(~is_number, ~is_list).select("item", tag=cell.str.split("|")).explode("tag")
    tag = pl.col("tag").str.strip_chars()
    others = others.with_columns(
        pl.when(tag.str.contains("(?i)^(true|false)$")).then(tag.str.to_lowercase()).otherwise(tag)
    )
    return pl.concat([numbers, listed.explode("tag"), others], how="diagonal")


def _members(text: str) -> list[str]:
    """The tags of a list as JSON or Python writes it."""
    with suppress(DataError):
        return list(tags_of(lenient_json.decode(text, "", DataError)))
    return [text]


def as_dates(values: Sequence[str | float]) -> list[int | None]:
    """Tags and numbers as dates, each by itself. One that could be read in two ways is none."""
    readings = read_times(pl.Series([str(value) for value in values], dtype=pl.String), None, str).table
    ways = [pl.col("epoch")] if "epoch" in readings else []
    if calendar := [name for name in readings.columns if name != "epoch"]:
        latest = pl.max_horizontal(calendar)
        ways.insert(0, pl.when(pl.min_horizontal(calendar) == latest).then(latest))
    return readings.select(pl.coalesce(ways)).to_series().to_list()


def with_dates(
    values: pl.DataFrame, date_names: Collection[str], time_format: str | None, warnings: list[str]
) -> pl.DataFrame:
    """Fill in `date` where a tag is one. Under the config's `date_names`, a number is a date too."""
    date_names = [respelt(name, values["name"].unique().to_list()) for name in date_names]
    configured = pl.col("name").is_in(date_names)
    maybe = (pl.col("date").is_null() & (configured | pl.col("tag").str.contains(LIKE_A_DATE))).fill_null(False)
    parts = [values.filter(~maybe)]
    for (name,), part in values.filter(maybe).group_by("name", maintain_order=True):
        texts = part.select(pl.coalesce("tag", pl.col("number").cast(pl.String))).to_series()

        def place(row: int, name: object = name, items: pl.Series = part["item"]) -> str:
            return f"The property {shown(name)} of item {shown(items[row])}"

        try:
            (dates,) = settle([read_times(texts, time_format if time_format in ORDERS else None, place)])
        except DataError as ambiguity:
            if name in date_names:
                raise
            warnings.append(f"{ambiguity} Until then, its values are tags and not dates.")
            parts.append(part)
            continue
        if name in date_names and dates.has_nulls():
            row = dates.is_null().arg_true()[0]
            warnings.append(f"{place(row)} is {shown(texts[row])}, which is not a date. Such items are never shown.")
        parts.append(part.with_columns(date=dates))
    return pl.concat(parts)
