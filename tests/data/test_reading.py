import bz2
import csv
import gzip
import json
import lzma
import zipfile
from contextlib import suppress
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alsolike import DataError
from tests.helpers import line, read, write_lines

ROWS = [("007", "a,b", "buy"), ("NA", 'say "hi"', "view"), ("ü 2", "1.0", "buy")]
TABLE = pl.DataFrame(ROWS, ["user", "item", "event"], orient="row")
CSV = TABLE.write_csv()
QUOTED = TABLE.write_csv(quote_style="always")


@pytest.fixture(params=[1 << 22, 100], ids=["one block", "many blocks"])
def file(request, tmp_path, monkeypatch):
    monkeypatch.setattr("alsolike.data.reading.blocks.BLOCK_BYTES", request.param)

    def write(content, name="events.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


FORMS = {
    "plain.csv": CSV,
    "no-extension": CSV.strip(),
    "tabs.TSV": TABLE.write_csv(separator="\t"),
    "semicolons.csv": "sep=;\n" + TABLE.write_csv(separator=";"),
    "windows.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "titled.csv": "Sales by user, item by item\n\n" + CSV,
    "empty-rows.csv": CSV.replace("\n", "\n\n,,\n  \n"),
    "joined.csv": CSV.replace("\nNA", "\nuser,item,event\nNA"),
    "trailing-separator.csv": CSV.replace("\n", ",\n"),
    "trailing-separator-in-rows.csv": CSV.replace("buy\n", "buy,\n"),
    "spaced.csv": QUOTED.replace('","', '", "'),
    "other-names.csv": CSV.replace("user,item,event", "Visitor ID, PRODUCT_ID,Event-Type"),
    "lines.jsonl": TABLE.write_ndjson().replace("\n", "\r\n\r\n"),
    "array.json": json.dumps(TABLE.to_dicts(), indent=2),
    "harness": "\n".join(json.dumps(line(event, user, item)) for user, item, event in ROWS),
    "a.csv.gz": gzip.compress(CSV[:20].encode()) + gzip.compress(CSV[20:].encode()),
    "a.csv.bz2": bz2.compress(CSV.encode()),
    "a.jsonl.xz": lzma.compress(TABLE.write_ndjson().encode()),
    "a.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_file_reads_the_same(name, file):
    rows, intake = read(file(FORMS[name], name))
    assert (rows, intake.rows, intake.left_out, intake.warnings) == (ROWS, 3, {}, [])


def test_parquet_zip_and_folders(file, tmp_path):
    TABLE.write_parquet(tmp_path / "[a].parquet")
    assert read(tmp_path / "[a].parquet")[0] == ROWS
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("events.csv", CSV)
    assert read(tmp_path / "a.zip")[0] == ROWS

    for name, content in {"part-0": TABLE[:1].write_csv(), "part-1": TABLE[1:].write_ndjson(), "part-2": ""}.items():
        file(content, f"parts/{name}")
    for name in ("_SUCCESS", ".crc", "old/part-0"):
        file("junk", f"parts/{name}")
    rows, intake = read(tmp_path / "parts")
    assert (rows, intake.files) == (ROWS, 3)
    assert "old was not read" in intake.warnings[0]

    for (event,), part in TABLE.partition_by("event", as_dict=True, include_key=False).items():
        file(part.write_csv(), f"partitioned/event={event}/part-0.csv")
    assert sorted(read(tmp_path / "partitioned")[0]) == ROWS


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.lazy(),
        TABLE.cast(pl.Categorical),
        TABLE.to_arrow(),
        TABLE.to_pandas(),
        TABLE.to_pandas().astype("category").set_index("user"),
        TABLE.to_dicts(),
    ],
    ids=lambda table: type(table).__name__,
)
def test_tables(table):
    assert read(table)[0] == ROWS


def test_numbers_become_text_without_loss(file):
    table = pd.DataFrame({"user": [17850, None, 3], "item": [22423, "x", "85123A"]})
    assert read(table)[0] == [("17850", "22423", "event"), ("3", "85123A", "event")]
    assert read(file('{"user": 12345678901234567891, "item": 2}'))[0] == [("12345678901234567891", "2", "event")]
    assert read(pl.DataFrame({"user": [Decimal("17850.00")], "item": [1]}))[0] == [("17850", "1", "event")]
    with pytest.raises(DataError, match="floats too large to be exact"):
        read(pl.DataFrame({"user": [1e17], "item": [1]}))


def test_columns_by_name_and_by_number(file):
    assert read(file("who,user,what\na,b,c\n"), columns="user=WHO, item=what")[0] == [("a", "c", "event")]
    assert read(file("a\tbuy\tc\n"), columns={"user": 1, "item": 3, "event": 2})[0] == [("a", "c", "buy")]
    assert "If one of 'kind' does" in read(file("user,item,kind\na,b,buy\n"))[1].warnings[0]


def test_unusable_rows_are_counted_and_shown_by_line(file):
    text = 'Title\nuser,item,event\na,"two\nlines",buy\n\nb,,buy\n,x,buy\nc,5" nail,buy\n'
    text += 'd,x,y,buy\ne,"open,buy\nf,x,buy\ng,x\n'
    rows, intake = read(file(text + "h,x,buy\n" * 30 + "i,,buy\n"))
    assert rows == [("a", "two\nlines", "buy"), ("c", '5" nail', "buy"), ("f", "x", "buy"), *[("h", "x", "buy")] * 30]
    assert (intake.rows, intake.left_out["no item"]) == (39, 2)
    assert [example.partition(", ")[2] for example in intake.examples] == [
        "line 6: no item",
        "line 7: no user",
        "line 9: more cells than the header has ('d,x,y,buy')",
        "line 10: a quote is misplaced or not closed ('e,\"open,buy')",
        "line 12: no event name",
    ]


def test_quoted_line_breaks_survive_the_cut_between_blocks(file):
    table = pl.DataFrame({"user": [f"u{n}" for n in range(60)], "item": "a\n" * 20, "event": "buy"})
    assert read(file(table.write_csv()))[0] == table.rows()


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ('user\titem\na\t"red\nb\tx\nc\ttv 55"\n', ["x", 'tv 55"']),
        ('user, item\na, "red\nb, x\nc, y\n', ["x", "y"]),
        ('user,item\na,"red" and "blue"\nb,"x"\n', ["x"]),
    ],
)
def test_a_stray_quote_costs_only_its_own_row(text, items, file):
    rows, intake = read(file(text))
    assert [item for _, item, _ in rows] == items
    assert "line 2: a quote is misplaced" in intake.examples[0]


def test_a_long_cell_is_read_beside_a_bad_row(tmp_path):
    (tmp_path / "a.csv").write_text(f'user,item\na,"{"x" * 200_000}"\nb,c,d\n')
    assert [len(item) for _, item, _ in read(tmp_path / "a.csv")[0]] == [200_000]


def test_a_partition_can_play_any_role(file):
    folder = file('{"user": "u", "item": "i"}', "parts/kind=buy/date=1970-01-02/a.jsonl").parents[2]
    assert read(folder, columns="event=kind")[0] == [("u", "i", "buy", 86_400_000)]


@given(st.lists(st.lists(st.text('a,"\n ;', min_size=1), min_size=3, max_size=3)), st.booleans())
def test_any_valid_csv_reads_back(tmp_path_factory, rows, crlf):
    rows = [("u" + user.replace("\n", ""), "i" + item.replace("\n", ""), note) for user, item, note in rows]
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    with path.open("w", newline="") as out:
        csv.writer(out, lineterminator="\r\n" if crlf else "\n").writerows([("user", "item", "note"), "abc", *rows])
    found, intake = read(path)
    assert ([row[:2] for row in found[1:]], intake.left_out) == ([row[:2] for row in rows], {})


@pytest.mark.parametrize("few_lines", [1000, 1])
def test_unusable_json_lines(few_lines, file, monkeypatch):
    monkeypatch.setattr("alsolike.data.reading.json_lines._FEW_LINES", few_lines)
    text = '{"user":"a","item":"x"}\n\n{"user":"b"}\n{"user":"c",\n[1]\n'
    text += '{"user":"d","item":["x"]}\n{"user":"e","item":"[x]"},\n'
    rows, intake = read(file(text, "events.jsonl"))
    assert rows == [("a", "x", "event"), ("e", "[x]", "event")]
    assert [example.partition(", line ")[2][:9] for example in intake.examples] == [
        "3: no ite", "4: not a ", "5: not a ", "6: a list"
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "has no events"),
        ("a.csv", "user,item\n", "has no events"),
        ("a.csv", "user,item\na,\n", "no usable rows. .*line 2: no item"),
        ("a.csv", "Title\nuser;thing\na;b\n", "no item column. Its columns are 'user', 'thing'. .*--columns item=NAME"),
        ("a.csv", "user,item,item\na,b,c\n", "more than one column called 'item'"),
        ("a.csv", "user,item\na,b\né,c\n".encode("latin-1"), "line 3: the text is not UTF-8"),
        ("a.csv", CSV.encode("utf-16"), "not UTF-8 text"),
        ("a.csv", "user,item,time\na,b,noon\n", "line 2: the time is not readable .'noon'.*--time-format"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-12], "cannot be read"),
        ("a.csv.xz", lzma.compress(CSV.encode())[:-12], "cannot be read"),
        ("a.zip", CSV, "cannot be read"),
        ("a.parquet", "PAR1 cut short", "cannot be read"),
        ("a.json", '{\n  "user": "a"\n}', "line 1: not a JSON object"),
        ("a.json", '[{"user": ', "not a valid JSON array"),
    ],
)
def test_a_bad_file_gets_one_clear_message(name, content, message, file):
    with pytest.raises(DataError, match=message) as raised:
        read(file(content, name))
    assert name in str(raised.value)


def test_other_bad_sources(file, tmp_path):
    with pytest.raises(DataError, match="does not exist"):
        read(tmp_path / "absent.csv")
    with pytest.raises(DataError, match="does not exist"):
        read("~nobody-of-this-name/a.csv")
    with pytest.raises(DataError, match="the time is not readable"):
        read(TABLE.with_columns(time=pl.duration(days=1)))
    with pytest.raises(DataError, match="Map roles to names"):
        read(TABLE, columns=["user", "item"])
    with pytest.raises(DataError, match="Pass a path"):
        read(7)
    with pytest.raises(DataError, match=r"no column 'itme' to use as item.*Did you mean 'item'"):
        read(TABLE, columns="item=itme")
    with pytest.raises(DataError, match="more event names than the limit"):
        read(pl.DataFrame({"user": "u", "item": "i", "event": range(5000)}))
    file(CSV, "mixed/a.csv")
    with pytest.raises(DataError, match=r"b\.csv has no event column"):
        read(file("user,item\na,b\n", "mixed/b.csv").parent)


def test_a_line_past_the_limit_is_refused(file, monkeypatch):
    monkeypatch.setattr("alsolike.data.reading.blocks.LONGEST_LINE", 1 << 16)
    with pytest.raises(DataError, match="line 2: longer than the limit"):
        read(file("user,item\n" + "x" * (9 << 20)))


def test_a_change_nested_past_the_limit_is_reported(tmp_path):
    deep = line("$set", "A", properties={"cat": "tea", "deep": json.loads("[" * 40 + "]" * 40)})
    _, intake = read(write_lines(tmp_path / "events", [line("buy", "u", "A"), deep]))
    assert "line 2: not a JSON object" in intake.examples[0]


def test_a_users_delete_erases_what_came_before(tmp_path):
    lines = [
        line("buy", "dated", "after", "2026-01-03T00:00:00Z"),
        line("$delete", "dated", time="2026-01-02T00:00:00Z", entityType="user"),
        line("buy", "dated", "before", "2026-01-01T00:00:00Z"),
        line("buy", "undated", "before"),
        line("$delete", "undated", entityType="user"),
        line("buy", "undated", "after"),
        line("buy", "shop", "other", entityType="store"),
    ]
    path = write_lines(tmp_path / "events", lines)
    assert [item for _, item, *_ in read(path)[0]] == ["after", "after", "other"]
    assert [item for _, item, *_ in read(path, pio=True)[0]] == ["after", "before", "before", "after"]


@settings(max_examples=300)
@given(
    st.sampled_from(["user,item,time\n", "user; item\n", '{"user": "a", "item": "b"}\n', '{"entityId": "a"}\n', ""]),
    st.lists(st.sampled_from([*'a1,;" \r\n\0{}[]:', "é", "2026-03-01", "1/2/2026", '"user"', '"item"', '"event"'])),
)
def test_nonsense_raises_only_our_own_errors(tmp_path_factory, start, rest):
    path = tmp_path_factory.getbasetemp() / "nonsense"
    path.write_bytes((start + "".join(rest)).encode())
    with suppress(DataError):
        rows, intake = read(path)
        assert len(rows) + intake.left_out.total() == intake.rows
