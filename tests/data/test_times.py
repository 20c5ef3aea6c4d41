from datetime import date, datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from alsolike import DataError
from tests.helpers import read
from tests.reference import millis

MIDNIGHT = millis("2026-03-25T00:00:00Z")
SPELLINGS = [
    "2026-03-25T00:00:00Z",
    "2026-03-25T09:00:00+09:00",
    "2026-03-24T18:30:00.000-0530",
    "2026-03-25 00:00:00.000000+00:00",
    "2026-03-25 01:00:00.0000001 +01",
    "2026-03-25 00:00:00 UTC",
    "2026-03-25T00:00",
    " 2026-03-25 ",
    "2026/3/25 0:00",
    "25.03.2026",
    "25/03/26 00:00",
    "25 March 2026",
    "25-Mar-26",
    "Mar 25, 2026 12:00 AM",
    "1774396800",
    "1774396800.0",
    "1774396800000",
    "1774396800000000",
    "1774396800000000000",
]


def times(values, **options):
    rows, _ = read(pl.DataFrame({"user": "u", "item": "i", "time": values}), **options)
    return [row[3] for row in rows]


@pytest.mark.parametrize(
    "value",
    [
        *SPELLINGS,
        "3/25/2026 12:00:00 am",
        "20260325",
        20260325000000,
        202603250000,
        46106,
        "46106,0",
        1774396800,
        date(2026, 3, 25),
        datetime(2026, 3, 25, 9, tzinfo=ZoneInfo("Asia/Tokyo")),
    ],
)
def test_each_spelling_is_the_same_instant(value):
    assert times([value]) == [MIDNIGHT]


@pytest.mark.parametrize("first", range(len(SPELLINGS)))
def test_spellings_may_be_mixed(first):
    assert times(SPELLINGS[first:] + SPELLINGS[:first]) == [MIDNIGHT] * len(SPELLINGS)


def test_the_whole_column_settles_what_one_piece_cannot(monkeypatch):
    monkeypatch.setattr("alsolike.data.reading.tables.PIECE_ROWS", 1)
    assert times(["03/04/2026", "25/03/2026"]) == [millis("2026-04-03T00:00Z"), MIDNIGHT]
    assert times(["03/04/2026", "03/25/2026"]) == [millis("2026-03-04T00:00Z"), MIDNIGHT]
    assert times(["03/03/2026"]) == [millis("2026-03-03T00:00Z")]
    assert times([46106, 5]) == [46_106_000, 5000]
    with pytest.raises(DataError, match=r"disagree.*row 1 has '25/03/2026'.*row 2 has '03/25/2026'"):
        times(["25/03/2026", "03/25/2026"])


@pytest.mark.parametrize(
    ("value", "time_format", "expected"),
    [
        ("03-04-2026", "month-first", "2026-03-04"),
        ("03-04-2026", "day-first", "2026-04-03"),
        ("26-03-04", "%y-%m-%d", "2026-03-04"),
        (10, "spreadsheet", "1900-01-09"),
        (86_400_000, "milliseconds", "1970-01-02"),
    ],
)
def test_a_stated_format(value, time_format, expected):
    assert times([value], time_format=time_format) == [millis(f"{expected}T00:00Z")]


@pytest.mark.parametrize("time_format", ["iso", "%Q"])
def test_a_bad_format_is_named(time_format):
    with pytest.raises(DataError, match="--time-format"):
        times(["2026-03-25"], time_format=time_format)


@pytest.mark.parametrize("values", [[20260301, 20260325, 0], [20260301, 20260325, 20260231], [46106, 46107, 0]])
def test_one_odd_number_does_not_send_the_other_dates_to_1970(values):
    with pytest.raises(DataError, match=f"row 3 has {values[2]}, which is not a date"):
        times(values)


@pytest.mark.parametrize(("clock", "hours"), [("09:00:00", 9), ("9:00 PM", 21), ("0900", 0)])
def test_a_date_column_beside_the_time_of_day(clock, hours):
    rows, _ = read(pl.DataFrame({"user": ["u"], "item": "i", "Date": "25/03/2026", "Time": clock}))
    assert rows[0][3] == MIDNIGHT + hours * 3_600_000


def test_a_bad_time_is_left_out_and_a_blank_one_is_the_newest():
    values = ["2026-03-01", "2026-02-30", "26-03-01", "inf", "", None, "2026-03-25"]
    rows, intake = read(pl.DataFrame({"user": "u", "item": "i", "time": values}))
    assert [row[3] for row in rows] == [millis("2026-03-01T00:00Z"), MIDNIGHT, MIDNIGHT, MIDNIGHT]
    assert intake.left_out == {"the time is not readable": 3}
    assert "no time" in intake.warnings[0]
