"""A column of times, however it is spelt, into milliseconds since 1970.

Some spellings can be read in two ways: 03/04/2026 with the day or the month first, and 46082 as seconds or as a
spreadsheet's days. A piece keeps both readings, and the whole column decides at the end.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from alsolike.errors import DataError, reason_of, shown

_MILLIS_PER_UNIT = {"seconds": 1000.0, "milliseconds": 1.0}
ORDERS = ("day-first", "month-first")
_YEAR_1000, _YEAR_10000 = -30_610_224_000_000, 253_402_300_800_000
_SPREADSHEET_DAYS, _SPREADSHEET_1970 = (20_000, 80_000), 25_569  # from 1954 to 2119
_DATES_IN_DIGITS = (("%Y%m%d", 19e6, 1e8), ("%Y%m%d%H%M", 19e10, 21e10), ("%Y%m%d%H%M%S", 19e12, 1e14))

_DATES = {
    r"\d{4}(?P<a>[-/.])\d\d?[-/.]\d\d?": "%Y{a}%m{a}%d",
    r"\d\d?(?P<a>[-/.])\d\d?[-/.]\d{4}": "{{first}}{a}{{second}}{a}%Y",
    r"\d\d?(?P<a>[/.])\d\d?[/.]\d\d": "{{first}}{a}{{second}}{a}%y",
    r"\d\d?(?P<a>[- ])[A-Za-z]{3,9}[- ]\d{4}": "%d{a}%B{a}%Y",
    r"\d\d?-[A-Za-z]{3}-\d\d": "%d-%b-%y",
    r"[A-Za-z]{3,9} \d\d?(?P<a>,?) \d{4}": "%B %d{a} %Y",
}
_CLOCK = (
    r"(?:(?P<gap>T|,? )\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half> ?[AaPp][Mm])?"
    r"(?P<zone> ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?)?"
)
_NUMBER = r"-?\d+[.,]?\d*"
LIKE_A_DATE = re.sub(r"\?P<\w+>", "?:", f"^(?:{'|'.join(_DATES)}){_CLOCK}$")


@dataclass(frozen=True)
class Readings:
    """Each way to read one piece's times, and the first rows that speak for a way or for none."""

    table: pl.DataFrame
    clues: dict[str, str]
    votes: Counter[str]


def check_time_format(time_format: str | None) -> None:
    if time_format not in (None, *ORDERS, *_MILLIS_PER_UNIT, "spreadsheet") and "%" not in str(time_format):
        raise DataError(
            f"--time-format cannot be {shown(time_format)}. Use day-first, month-first, seconds, milliseconds, "
            "spreadsheet, or a pattern such as '%d.%m.%y %H:%M'."
        )


def read_times(cells: pl.Series, time_format: str | None, place: Callable[[int], str]) -> Readings:
    """`place` names a row for messages. A blank or unreadable cell is null in every reading."""
    readings = _readings(cells, time_format)
    table = pl.DataFrame(readings).select(pl.when(pl.all().is_between(_YEAR_1000, _YEAR_10000 - 1)).then(pl.all()))
    signs = {}
    if all(order in readings for order in ORDERS):
        day, month = table["day-first"], table["month-first"]
        signs["either"] = day != month
        signs["day-first"] = day.is_not_null() & month.is_null()
        signs["month-first"] = month.is_not_null() & day.is_null()
    if "epoch" in readings:
        signs["epoch"] = table["epoch"].is_not_null() & table.get_column("calendar", default=_nulls(cells)).is_null()
    if "calendar" in readings:
        signs["calendar"] = table["calendar"].is_not_null()
    rows = {sign: found.arg_true()[0] for sign, found in signs.items() if found.any()}
    clues = {sign: f"{place(row)} has {shown(cells[row])}" for sign, row in rows.items()}
    return Readings(table, clues, Counter({sign: int(found.sum()) for sign, found in signs.items()}))


def settle(parts: Sequence[Readings]) -> list[pl.Series]:
    """Choose one reading for the whole column, or say why none can be chosen."""
    clues = {sign: clue for part in reversed(parts) for sign, clue in part.clues.items()}
    fix = "Say which with --time-format day-first or --time-format month-first."
    if "day-first" in clues and "month-first" in clues:
        raise DataError(f"The dates disagree on day and month: {clues['day-first']}, {clues['month-first']}. {fix}")
    if "either" in clues and not clues.keys() & ORDERS:
        raise DataError(f"{clues['either']}, and no date shows whether the day or the month comes first. {fix}")
    votes = sum((part.votes for part in parts), Counter[str]())
    if votes["calendar"] > votes["epoch"] > 0:
        raise DataError(
            f"{clues['epoch']}, which is not a date as most others are: {clues['calendar']}. Mend it, or say how to "
            "read them all with --time-format %Y%m%d, spreadsheet or seconds."
        )
    chosen = ["plain", ORDERS["month-first" in clues], "epoch" if "epoch" in clues else "calendar"]
    return [
        part.table.select(pl.coalesce(name for name in chosen if name in part.table)).to_series()
        if any(name in part.table for name in chosen)
        else _nulls(part.table.to_series())
        for part in parts
    ]


def _nulls(like: pl.Series) -> pl.Series:
    return pl.repeat(None, len(like), dtype=pl.Int64, eager=True)


def _readings(cells: pl.Series, time_format: str | None) -> dict[str, pl.Series]:
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        return {"plain": cells.dt.epoch("ms")}
    if cells.dtype.is_nested() or isinstance(cells.dtype, pl.Duration) or cells.null_count() == len(cells):
        return {"plain": _nulls(cells)}
    if time_format and "%" in time_format:
        try:
            return {"plain": _parse(cells.cast(pl.String).str.strip_chars(), time_format)}
        except pl.exceptions.PolarsError as fault:
            raise DataError(f"--time-format {shown(time_format)} cannot be used: {reason_of(fault)}.") from None
    if cells.dtype.is_numeric():
        return _read_numbers(cells.cast(pl.Float64), time_format)
    return _read_texts(cells.cast(pl.String, strict=False), time_format)


def _read_numbers(numbers: pl.Series, time_format: str | None) -> dict[str, pl.Series]:
    number = pl.lit(numbers)
    if time_format in _MILLIS_PER_UNIT:
        return {"plain": _whole(number * _MILLIS_PER_UNIT[time_format])}
    if time_format == "spreadsheet":
        return {"plain": _spreadsheet_days(number)}
    size = number.abs()
    millis_per_unit = pl.when(size < 1e11).then(1e3).when(size < 1e14).then(1.0).when(size < 1e17).then(1e-3)
    readings = {"epoch": _whole(number * millis_per_unit.otherwise(1e-6))}
    dates = []
    if (fits := numbers.is_between(*_SPREADSHEET_DAYS)).any():
        dates.append(_spreadsheet_days(pl.when(fits).then(number)))
    for pattern, least, most in _DATES_IN_DIGITS:
        if (fits := numbers.is_between(least, most)).any():
            dates.append(_parse(_whole(pl.when(fits).then(number)).cast(pl.String), pattern))
    return readings | ({"calendar": pl.select(pl.coalesce(dates)).to_series()} if dates else {})


def _spreadsheet_days(number: pl.Expr) -> pl.Series:
    return _whole((number - _SPREADSHEET_1970) * 86_400) * 1000


def _whole(numbers: pl.Expr) -> pl.Series:
    return pl.select(numbers.round().cast(pl.Int64, strict=False)).to_series()


def _read_texts(texts: pl.Series, time_format: str | None) -> dict[str, pl.Series]:
    first = texts.drop_nulls().head(1).to_list() or [""]
    readings = _read_like(texts, first[0], time_format)
    unread = texts.is_not_null()
    for reading in readings.values():
        unread &= reading.is_null()
    if unread.any():  # nearly every column is spelt like its first value; sort the rest by their shapes
        rest = pl.DataFrame({"row": unread.arg_true(), "text": texts.filter(unread).str.strip_chars()})
        rest = rest.filter(pl.col("text").str.contains(f"{LIKE_A_DATE}|^{_NUMBER}$"))
        shape = pl.col("text").str.replace_all(r"\d{4}", "Y").str.replace_all(r"\d+", "1")
        for _, alike in rest.group_by(shape=shape.str.replace(r"^[A-Za-z]{3,}|\b[A-Za-z]{3,}[- ]", "M")):
            for name, reading in _read_like(alike["text"], alike["text"][0], time_format, exact=False).items():
                readings[name] = readings.get(name, _nulls(texts)).scatter(alike["row"], reading)
    return readings or {"plain": _nulls(texts)}


def _read_like(texts: pl.Series, example: str, time_format: str | None, *, exact: bool = True) -> dict[str, pl.Series]:
    """Read the texts that are spelt like `example`."""
    if re.fullmatch(_NUMBER, example):
        points = texts.str.replace(",", ".", literal=True) if "," in example else texts
        return _read_numbers(points.cast(pl.Float64, strict=False), time_format)
    for date, date_pattern in _DATES.items():
        if match := re.fullmatch(date + _CLOCK, example):
            pattern = date_pattern.format_map(match.groupdict()) + _clock_pattern(match, exact)
            if "{first}" not in pattern:
                return {"plain": _parse(texts, pattern)}
            patterns = {
                "day-first": pattern.format(first="%d", second="%m"),
                "month-first": pattern.format(first="%m", second="%d"),
            }
            if time_format in patterns:
                return {"plain": _parse(texts, patterns[time_format])}
            return {order: _parse(texts, pattern) for order, pattern in patterns.items()}
    return {}


def _clock_pattern(match: re.Match[str], exact: bool) -> str:
    """If `exact`, the fraction's length and a zero offset are fixed, which polars reads six times as fast."""
    if not match["gap"]:
        return ""
    pattern = match["gap"] + ("%I:%M" if match["half"] else "%H:%M") + (":%S" if match["seconds"] else "")
    if digits := len(match["fraction"] or ".") - 1:
        pattern += f".%{digits}f" if exact and digits in (3, 6, 9) else "%.f"
    pattern += re.sub(r"\w+", "%p", match["half"] or "")
    zone = match["zone"] or ""
    return pattern + (zone if exact and not zone.strip(" +-0:") else re.sub(r"[+-].*", "%#z", zone))


def _parse(texts: pl.Series, pattern: str) -> pl.Series:
    millis = texts.str.to_datetime(pattern, time_unit="ms", strict=False, cache=False).dt.epoch("ms")
    return millis.set(millis < _YEAR_1000, None)  # %Y also reads a year of two digits, as the year 26
