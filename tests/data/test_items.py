from datetime import date

import pandas as pd
import polars as pl
import pytest

import alsolike
from tests.helpers import algorithm, ids, line, lines_of, rule, write_lines

ITEMS = [
    {"item": "A", "title": "A|1", "tags": ["x", "y"], "price": 9.5, "code": "007", "sale": True, "on": "2026-03-25"},
    {"item": "B", "title": "1984", "tags": ["y", "7"], "price": 12, "code": "x7", "sale": False, "on": "2026-04-01"},
]
TEXTS = {
    "pipes.csv": "ID,title,tags,price,code,sale,on\nA,A|1,x|y,9.50,007,TRUE,25/03/2026\n"
    "B,1984,y|7,12,x7,False,1/4/2026",
    "lists.csv": "sku;title;tags;price;code;sale;on\nA;A|1;['x', 'y'];9,5;007;true;2026-03-25\n"
    'B;1984;"[""y"", 7]";12;x7;false;2026-04-01',
}


def holders(model, name, *values):
    return sorted(ids(model.recommend(rules=[rule(name, values, -1)])))


@pytest.mark.parametrize("form", ["polars", "pandas", "json", "set lines", *TEXTS])
def test_every_form_of_items_means_the_same(form, shop_events, tmp_path):
    table = pl.DataFrame(ITEMS).with_columns(pl.col("on").str.to_date())
    sets = [line("$set", row["item"], properties=row) for row in ITEMS]
    items = {"polars": table, "pandas": table.to_pandas()}.get(form, tmp_path / form)
    if form in TEXTS:
        items.write_text(TEXTS[form])
    elif form in ("json", "set lines"):
        write_lines(items, ITEMS if form == "json" else sets)
    model = alsolike.train(shop_events, items=items)

    assert model.report.warnings == []
    assert [model.title(item) for item in "ABCZ"] == ["A|1", "1984", None, None]
    assert [holders(model, "tags", tag) for tag in ("x", "y", 7)] == [["A"], ["A", "B"], ["B"]]
    assert [holders(model, "price", price) for price in (9.5, "9.50", 12.0)] == [["A"], ["A"], ["B"]]
    assert [holders(model, "code", code) for code in ("007", "7")] == [["A"], []]
    assert holders(model, "sale", True) == holders(model, "sale", "true") == ["A"]
    assert ids(model.recommend(date_range={"name": "on", "after": date(2026, 3, 25)})) == ["B"]


def test_changes_apply_by_time_and_by_key(shop_events, shop_items, tmp_path):
    def change(event, item, day, **properties):
        return line(event, item, time=f"2026-01-0{day}T00:00:00Z", properties=properties)

    changes = [
        change("$set", "A", 2, cat=["new"]),
        change("$set", "A", 1, cat=["old"], **{'si"ze': 'S\\"é'}),
        change("$unset", "B", 1, cat=None),
        change("$set", "C", 3, colour="red"),
        change("$delete", "C", 2),
        change("$set", "F", 1, cat="first"),
        change("$set", "F", 1, cat="second"),
        change("$delete", "E", 1),
        change("$unset", "G", 1, cat=1),
        line("$set", "u1", entityType="user", properties={"cat": "new"}),
        line("$set", "D", properties="red"),
    ]
    model = alsolike.train(write_lines(tmp_path / "events", changes + lines_of(shop_events)), items=shop_items)
    assert sorted(ids(model.recommend())) == list("ABCDF")
    assert holders(model, "cat", "old", "tea", "first") == []
    assert holders(model, "cat", "new") == holders(model, 'si"ze', 'S\\"é') == ["A"]
    assert [holders(model, *pair) for pair in [("cat", "pot"), ("colour", "red"), ("cat", "second")]] == [
        ["D"],
        ["C"],
        ["F"],
    ]
    assert "line 11: bad properties" in model.report.events_read.examples[0]


def test_a_spreadsheets_headers_and_numbers(shop_events, tmp_path):
    spellings = ["1234.5", "1,234.50", "1.234,5", "1\u00a0234,5", "1.2345E+03", "1,234", "1e3"]
    pl.DataFrame({"Item": list("ABCDEFG"), "User Rank": spellings, "OPENS": 46106}).write_csv(tmp_path / "items.csv")
    config = algorithm(rankings=[{"type": "UserDefined"}], availableDateName="opens")
    model = alsolike.train(shop_events, items=tmp_path / "items.csv", config=config)
    results = model.recommend(with_ranks=True, current_date="2026-03-25")
    assert [result.ranks.get("userRank") for result in results] == [1234.5] * 5 + [None] * 2
    assert "'1,234', which is not a plain number" in model.report.warnings[0]
    assert ids(model.recommend(rules=[rule("user_rank", ["1e3"], -1)], current_date="2026-03-25")) == ["G"]
    assert not model.recommend(current_date="2026-03-24")


def test_pythons_nan_in_a_json_line_is_a_missing_value(shop_events, tmp_path):
    change = line("$set", "A", properties={"cat": "x", "price": float("nan")})
    model = alsolike.train(write_lines(tmp_path / "events", [change, *lines_of(shop_events)]))
    assert (holders(model, "cat", "x"), holders(model, "price", "nan")) == (["A"], [])


@pytest.mark.parametrize("reader", [pl.read_ndjson, lambda path: pd.read_json(path, lines=True)])
def test_event_lines_in_a_table_change_only_the_keys_they_send(reader, shop_events, tmp_path):
    changes = [line("$set", "A", properties={"cat": ["tea"]}), line("$set", "A", properties={"price": 3})]
    model = alsolike.train(reader(write_lines(tmp_path / "events", changes + lines_of(shop_events))))
    assert holders(model, "cat", "tea") == holders(model, "price", 3) == ["A"]


def test_changes_and_rules_meet_a_column_however_it_is_spelt(shop_events, tmp_path):
    (tmp_path / "items.csv").write_text("id,product,In Stock\nA,Kettle,True\nB,Mug,True\nC,Pot,False\n")
    events = write_lines(
        tmp_path / "events", [line("$set", "A", properties={"inStock": False}), *lines_of(shop_events)]
    )
    model = alsolike.train(
        events, items=tmp_path / "items.csv", config=algorithm(rules=[rule("In Stock", ["True"], -1)])
    )
    assert ids(model.recommend()) == ["B"]
    assert holders(model, "inStock", False) == ["A", "C"]


def test_changes_in_two_files_are_ordered_by_time(shop_events, tmp_path):
    def changes(tag, time):
        return [line("$set", "A", time=time, properties={"cat": tag}), line("$set", "B", properties={"cat": tag})]

    events = write_lines(tmp_path / "events", changes("events", "2026-02-01") + lines_of(shop_events))
    model = alsolike.train(events, items=write_lines(tmp_path / "items", changes("items", "2026-06-01")))
    assert [holders(model, "cat", tag) for tag in ("items", "events")] == [["A"], ["B"]]


def test_cells_that_could_be_misread(shop_events, tmp_path):
    (tmp_path / "items.csv").write_text("sku,code,title,label,zip\n1,A,Kettle,sale|new,114 552\n")
    model = alsolike.train(shop_events, items=tmp_path / "items.csv", columns="items=code")
    assert holders(model, "label", "sale") == holders(model, "zip", "114 552") == ["A"]
    model = alsolike.train(
        shop_events, items=pd.DataFrame({"item": list("ABC"), "cat": [["tea", "gift"], "tea", None]})
    )
    assert holders(model, "cat", "tea") == ["A", "B"]


def test_an_item_on_several_rows_keeps_all_its_tags(shop_events):
    model = alsolike.train(shop_events, items=pl.DataFrame({"item": ["A", "A"], "cat": ["x", "y"]}))
    assert holders(model, "cat", "x") == holders(model, "cat", "y") == ["A"]
    assert "more than once" in model.report.warnings[0]


def test_an_ambiguous_date_stops_training_only_if_the_config_relies_on_it(shop_events):
    items = pl.DataFrame({"item": ["A"], "from": ["03/04/2026"]})
    assert "'from' of item 'A' has '03/04/2026'" in alsolike.train(shop_events, items=items).report.warnings[0]
    config = algorithm(availableDateName="from")
    with pytest.raises(alsolike.DataError, match="--time-format day-first"):
        alsolike.train(shop_events, items=items, config=config)
    model = alsolike.train(shop_events, items=items, config=config, time_format="day-first")
    assert [ids(model.recommend(current_date=day)) for day in ("2026-04-02", "2026-04-03")] == [[], ["A"]]


@pytest.mark.parametrize(
    ("items", "settings", "warning"),
    [
        ({"item": ["a", "b"]}, {}, "Check that items and events use the same ids"),
        ({"item": ["A", "B"], "cat": ["Tea", "tea "]}, {}, "has the values 'Tea', 'tea '"),
        ({"item": ["A"], "size": [{"w": 1}]}, {}, "'size' was not read"),
        ({"item": ["A"], "end": ["never"]}, {"expireDateName": "end"}, "'never', which is not a date"),
        ({"item": ["A"], "end": ["2030-01-01"]}, {"expireDateName": "ends"}, "removed. Did you mean 'end'"),
        ({"item": ["A"], "userRank": ["$5"]}, {"rankings": [{"type": "userDefined"}]}, "not a plain number"),
    ],
)
def test_items_that_cannot_be_what_was_meant(items, settings, warning, shop_events):
    assert warning in alsolike.train(shop_events, items=items, config=algorithm(**settings)).report.warnings[0]
