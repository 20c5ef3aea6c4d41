import polars as pl
import pytest

import alsolike
from alsolike.progress import Progress
from tests.helpers import algorithm, contents, ids, line, lines_of, write_lines


def with_rows(events, *rows):
    return events.vstack(pl.DataFrame(rows, events.schema, orient="row"))


def test_several_names_need_a_primary(shop_events):
    with pytest.raises(alsolike.DataError, match=r"'buy' \(13\), 'view' \(1\). Say which to predict with --primary"):
        alsolike.train(with_rows(shop_events, ("u1", "A", "view")))


def test_without_an_event_column_every_row_is_the_primary_event(shop_events):
    model = alsolike.train(shop_events.drop("event"), config=algorithm())
    assert contents(model) == contents(alsolike.train(shop_events))


def test_a_config_may_leave_the_indicators_to_the_data(shop_events):
    model = alsolike.train(with_rows(shop_events, ("u1", "A", "add")), "buy", config={"algorithm": {"num": 2}})
    assert [indicator.name for indicator in model.report.indicators] == ["buy", "add"]
    assert len(model.recommend()) == 2


def test_too_high_a_minimum_is_named(shop_events):
    assert alsolike.train(shop_events, min_events=2).report.training_users == 6
    with pytest.raises(alsolike.DataError, match=r"no user has 3 'buy' events\. Lower --min-events"):
        alsolike.train(shop_events, min_events=3)


def test_an_indicator_has_its_own_id_space(shop_events):
    searches = [(user, "C", "search") for user in ("u1", "u2", "u3", "new")]
    model = alsolike.train(with_rows(shop_events, *searches, ("u1", "tea", "search")), "buy")
    assert ids(model.recommend(user="new")) == ["A", "B", "C", "D"]


def test_an_erased_user_leaves_no_trace(shop_events, tmp_path):
    lines = [line("buy", "gone", "secret"), line("$delete", "gone", entityType="user"), *lines_of(shop_events)]
    assert contents(alsolike.train(write_lines(tmp_path / "events", lines))) == contents(alsolike.train(shop_events))


@pytest.mark.parametrize(
    ("row", "config", "warning"),
    [
        (("u1", "A", "Buy"), None, "'buy', 'Buy' differ only in letter case"),
        (("u1", "A", "view"), algorithm(), "does not use the events 'view'"),
        (("u1", "A", "view"), algorithm(["buy", "view", "veiw"]), "no such event. Did you mean 'view'?"),
        (("NULL", "A", "buy"), None, "'NULL' counts as a real user"),
        (("u1", "A ", "buy"), None, "spaces around the item 'A '"),
        (("u1", "A", "buy"), algorithm() | {"sparkConf": {"master": "yarn"}}, "training ran here"),
    ],
)
def test_warnings_are_reported_and_logged(row, config, warning, shop_events, caplog):
    model = alsolike.train(with_rows(shop_events, row), "buy", config=config)
    assert any(warning in each for each in model.report.warnings)
    assert warning in caplog.text


def test_progress_adds_up(shop_events, tmp_path):
    class Recorder(Progress):
        def step(self, label, total=None):
            steps.append([label, total, 0])

        def advance(self, amount):
            steps[-1][2] += amount

    steps = []
    shop_events.write_csv(tmp_path / "events.csv")
    alsolike.train(tmp_path / "events.csv", progress=Recorder()).recommend_many(True, progress=Recorder())
    measured = {label: done / total for label, total, done in steps if total}
    assert measured == {"Reading events": 1, "Linking items": 1, "Recommending": 1}
