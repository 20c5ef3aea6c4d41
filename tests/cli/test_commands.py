import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest


@pytest.fixture
def trained(run, shop_events, shop_items):
    Path("events.csv").write_text(shop_events.write_csv() + "u8,,buy\n")
    shop_items.with_columns(title=pl.Series(["Kettle", "[red]Mug\x1b[2J", "Pot", "Pan", None])).write_parquet(
        "items.parquet"
    )
    return run("train", "events.csv", "--items", "items.parquet", "--model", "model")


def test_the_training_report(trained, run):
    assert trained.status == 0
    for expected in ("Read 14 rows of events", "Left out 1: no item", "events.csv, line 15: no item", "5 items"):
        assert expected in trained.out
    report = json.loads(run("train", "events.csv", "--model", "model", "--json").out)
    assert report["events_read"]["left_out"] == {"no item": 1}
    assert report["indicators"][0]["links"] == 4


def test_people_get_a_table_in_which_titles_stay_text(trained, run):
    assert run("recommend", "model", "--user", "u7", "--num", 2, "--explain").out.splitlines() == [
        "rank  item  title            score  why",
        "   1  B     [red]Mug\\x1b[2J  1.204  buy Kettle",
        "   2  C     Pot              0.000  backfill",
        "Removed by the blacklist: 1",
    ]
    assert "Unknown user" in run("recommend", "model", "--user", "u0").out


def test_a_narrow_terminal_cuts_nothing(trained, run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "12")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "1.204" in run("recommend", "model", "--user", "u7").out


def test_output_that_cannot_be_written_is_one_error(trained):
    with Path("events.csv").open() as read_only:
        command = [sys.executable, "-m", "alsolike", "recommend", "model"]
        outcome = subprocess.run(command, stdout=read_only, stderr=subprocess.PIPE, text=True, check=False)
    assert (outcome.returncode, outcome.stderr) == (1, "Error: output: Bad file descriptor.\n")


def test_programs_get_harness_json(trained, run):
    outcome = run("recommend", "model", "--query", '{"item": "A", "num": 3, "usr": 1}', "--num", 1, "--json")
    assert json.loads(outcome.out) == {"result": [{"item": "B", "score": 0.0}]}
    assert outcome.err.count("'usr' was ignored") == 1


@pytest.mark.parametrize(
    ("arguments", "first", "subjects"),
    [(["--all-users"], "user", 7), (["--all-items"], "source", 5), (["--users", "events.csv"], "user", 8)],
)
def test_batches(arguments, first, subjects, trained, run):
    query = '{"rules": [{"name": "cat", "values": ["rare"], "bias": 0}]}'
    assert run("recommend", "model", *arguments, "--query", query, "--num", 2, "--out", "out.csv").status == 0
    table = pl.read_csv("out.csv")
    assert table.columns == [first, "rank", "item", "score"]
    assert table["rank"].to_list() == [1, 2] * subjects
    assert "E" not in table["item"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.csv --model new", "absent.csv does not exist"),
        ("train items.parquet --model new", "has no user column"),
        ("train events.csv --model .", "is not a model, so it was left alone"),
        ("train events.csv --model new --config events.csv", "events.csv is not valid JSON"),
        ("train events.csv --model new --columns user", "ROLE=NAME"),
        ("train events.csv --model new --scoring best", "expected one of 'auto', 'classic'"),
        ("recommend new", "new is not a model"),
        ("recommend model --query {", "not valid JSON"),
        ('recommend model --query {"dateRange":{"after":"2026-01-01"}}', 'dateRange needs the "name"'),
        ("recommend model --all-users", "A batch takes --out"),
        ("recommend model --all-users --out new.xlsx", "does not name a format"),
        ("recommend model --users items.parquet --out new.csv", "has no user column"),
        ("recommend model --all-users --out events.csv/new.csv", "cannot be written"),
        ("recommend model --users events.csv --out ./events.csv", "is also the input"),
        ("generate macys --out new.csv --items new.tsv", "Only the shop"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(arguments, message, trained, run):
    before = sorted(Path().rglob("*"))
    outcome = run(*arguments.split())
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err.splitlines()[-1]
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("kind", [["macys"], ["shop", "--items", "items.csv"]])
def test_generated_files_train(kind, run):
    assert "14,400 events" in run("generate", *kind, "--scale", 0.001, "--out", "events.jsonl.zst").out
    outcome = run("train", "events.jsonl.zst", "--primary", "buy", "--model", "model", *kind[1:])
    assert "Read 14,400 rows" in outcome.out
    assert "Warning" not in outcome.out


def test_the_demo(run):
    outcome = run("demo")
    assert outcome.status == 0
    assert "Everyday teapot" in outcome.out


def modules_loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "alsolike", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}


def test_help_loads_neither_numba_nor_polars():
    assert modules_loaded_by("--help") & {"typer", "numba", "polars", "numpy"} == {"typer"}


def test_one_query_does_not_load_polars(trained):
    assert modules_loaded_by("recommend", "model", "--user", "u7") & {"numba", "polars", "pyarrow"} == {"numba"}
