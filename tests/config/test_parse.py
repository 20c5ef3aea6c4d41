from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alsolike import ConfigError, QueryError
from alsolike.config.engine import EventWindow, Indicator, Ranking
from alsolike.config.parse import open_config, parse_config
from alsolike.config.query import Rule, parse_query
from alsolike.config.values import duration_millis
from tests.helpers import algorithm, rule

DAY = 86_400_000


def parse(source, warnings=None, **options):
    found = [] if warnings is None else warnings
    config = parse_config(open_config(source), found, **options)
    assert warnings is not None or not found
    return config


def test_defaults():
    settings = parse(algorithm([{"name": "buy"}, "view"])).algorithm
    assert settings.indicators[1] == Indicator(name="view", links_per_item=50, sample_cap=500)
    assert [settings.indicators[1].events_read(learned=learned) for learned in (False, True)] == [100, 500]
    assert settings.rankings == (Ranking(type="popular", name="popRank", events=("buy",)),)
    assert (settings.blacklist, settings.num, settings.min_events_per_user) == (("buy",), 20, 1)
    with pytest.raises(AttributeError):
        settings.num = 3


def test_json_as_the_old_manuals_print_it(tmp_path):
    text = """\ufeff{ // the engine
        \u201cengineId\u201d: \u201cshop", /* it's "ours" */
        "sparkConf": {"master": "spark://host:7077", "note": "a \u201cquoted\u201d /* word */",},
        "dataset": {"ttl": "30 days"}
        "mirrorType": "LOCAL_FS", "mirrorLocation": "mirror", "comment": "ignored",
        "algorithm": {"indicators": [{"name": "buy", "maxCorrelatorsPerItem": "7"},], "userbias": "2.5",},
    }"""
    (tmp_path / "engine.json").write_text(text, encoding="utf-8")
    config = parse(tmp_path / "engine.json")
    assert config.spark_conf == {"master": "spark://host:7077", "note": "a \u201cquoted\u201d /* word */"}
    assert (config.engine_id, config.ttl) == ("shop", 30 * DAY)
    assert (config.mirror_type, config.mirror_container) == ("localfs", "mirror")
    assert (config.algorithm.indicators[0].links_per_item, config.algorithm.user_bias) == (7, 2.5)


def test_a_predictionio_config_means_the_same_as_a_harness_one():
    pio = parse(
        {
            "id": "default",
            "engineFactory": "org.template.RecommendationEngine",
            "datasource": {
                "params": {
                    "name": "ignored",
                    "appName": "shop",
                    "eventNames": ["buy", "view"],
                    "minEventsPerUser": 3,
                    "eventWindow": {"duration": "28 days", "removeDuplicates": True},
                }
            },
            "algorithms": [
                {"name": "other"},
                {
                    "name": "ur",
                    "params": {
                        "appName": "shop",
                        "indexName": "urindex",
                        "blacklistEvents": [],
                        "fields": [rule("cat", ["tea"], -1)],
                        "backfillField": {"backfillType": "hot", "eventNames": ["view"], "duration": 259200},
                    },
                },
            ],
        }
    )
    same = {"minEventsPerUser": 3, "blacklistIndicators": [], "rules": [rule("cat", ["tea"], -1)]}
    rankings = [{"type": "hot", "indicatorNames": ["view"], "duration": "3 days"}]
    assert pio.algorithm == parse(algorithm(["buy", "view"], rankings=rankings, **same)).algorithm
    assert (pio.style, pio.engine_id) == ("pio", "shop")
    assert pio.event_window == EventWindow(duration=28 * DAY, remove_duplicates=True)


def test_limits_are_bound_by_name():
    indicators = [{"name": "a", "maxItemsPerUser": 9}, {"name": "b", "maxIndicatorsPerQuery": 4}, {"name": "c"}]
    shared = {"maxEventsPerEventType": 30, "maxQueryEvents": 20, "maxCorrelatorsPerEventType": 10}
    parsed = parse(algorithm(indicators, eventNames=["ignored"], **shared)).algorithm.indicators
    assert [(i.sample_cap, i.history_length, i.links_per_item) for i in parsed] == [
        (9, 9, 10),
        (30, 4, 10),
        (30, 20, 10),
    ]


def test_aliases_count_everywhere():
    indicators = ["view", {"name": "buy", "aliases": ["order"]}]
    settings = parse(algorithm(indicators, blacklistIndicators=["order"]), primary="order").algorithm
    assert settings.histories == {"buy": ("buy", "order"), "view": ("view",)}
    assert (settings.blacklist, settings.rankings[0].events) == (("buy",), ("buy", "order"))


def test_what_is_ignored_is_named():
    warnings = []
    rankings = [{"offsetDate": "soon"}, {"type": "popular", "name": "second"}]
    assert len(parse(algorithm(retrunSelf=True, rankings=rankings), warnings).algorithm.rankings) == 1
    assert "'algorithm.retrunSelf' was ignored. Did you mean 'returnSelf'?" in warnings[0]
    assert "rankings[0].offsetDate" in warnings[1]
    assert "rankings[1] was ignored" in warnings[2]


def test_environment_variables_are_filled_in_and_never_shown(monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    monkeypatch.setenv("COUNT", "7")
    warnings = []
    written = algorithm(["${SECRET}"], num="system.env.COUNT") | {
        "engineId": "a-${SECRET}",
        "appName": "system.env.NONE_SUCH",
    }
    config = parse(written, warnings)
    assert (config.engine_id, config.app_name, config.algorithm.num) == ("a-hunter2", "NONE_SUCH", 7)
    assert "NONE_SUCH" in warnings[0]
    assert b"hunter2" in msgspec.json.encode(config.algorithm)  # as saving a model does
    for key in ("num", "recsModel"):
        with pytest.raises(ConfigError, match=r"got 'system\.env\.SECRET'"):
            parse(algorithm(**{key: "system.env.SECRET"}))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({}, '"algorithm" is required'),
        (algorithm([]), "algorithm.indicators: name at least one event"),
        (algorithm([{}]), r"indicators\[0\]: the key 'name' is required"),
        (algorithm(["a", "a"]), "listed twice"),
        (algorithm(num="many"), "algorithm.num: expected a whole number, got 'many'"),
        (algorithm(maxQueryEvents=0), "maxQueryEvents: expected a whole number >= 1"),
        (algorithm(recsModel="best"), "expected one of 'all', 'collabFiltering', 'backfill', got 'best'"),
        (algorithm(rankings=[{"duration": "2 weeks"}]), r"rankings\[0\].duration: '2 weeks' is not a duration"),
        (algorithm(rankings={"type": "hot"}), "rankings: expected a list"),
        (algorithm(rules=[{"name": "cat", "values": ["a"]}]), r"rules\[0\]: the key 'bias' is required"),
        (algorithm(userBias=float("nan")), "userBias"),
        (algorithm() | {"mirrorType": "ftp"}, "expected one of 'localfs', 'hdfs'"),
        (algorithm() | {"dataset": {"ttl": "-1 day"}}, "ttl: '-1 day' is not a duration"),
        (algorithm() | {"engineFactory": "com.actionml.engines.cb.CBEngine"}, "not the Universal Recommender"),
        ({"algorithms": [{"name": "als"}]}, 'no entry has "name": "ur"'),
        ('{"algorithm":\n  {"num" 3}}', "line 2, column 10"),
        ('{"a":' * 40, "nested deeper"),
        ("{" + " " * 2**20, "larger than the limit"),
        ("absent.json", "absent.json cannot be read"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_config_names_the_place_and_the_cause(source, message):
    with pytest.raises(ConfigError, match=message):
        parse(source)


@pytest.mark.parametrize(
    ("text", "millis"),
    [("365 days", 365 * DAY), ("12h", DAY // 2), ("1.5 hours", DAY // 16), ("2 mins", None), ("2 min", 120_000),
     (90, 90_000), ("3 secs", 3000), ("5 millis", 5), ("2000 µs", 2), ("1 ds", None), ("0 s", None), (True, None)],
)  # fmt: skip
def test_durations(text, millis):
    if millis is None:
        with pytest.raises(ValueError, match="duration"):
            duration_millis(text)
    else:
        assert duration_millis(text) == millis


def test_numpy_scalars_are_plain_values():
    fields = {"num": np.int64(2), "user": np.int64(7), "rules": [rule("n", [np.True_], np.float32(2))]}
    assert parse_query(fields, {}, []) == parse_query(
        {"num": 2, "user": "7", "rules": [rule("n", ["true"], 2)]}, {}, []
    )


def test_a_query_in_every_spelling():
    text = (
        '{"user": 7 "itemSet": ["a", "a", 2], "fields": [{"name": "n", "values": [1.0, true], "bias": "2"}], "from": 3}'
    )
    query = parse_query(text, {}, [])
    assert (query.user, query.item_set, query.skip) == ("7", ("a", "2"), 3)
    assert query.rules == (Rule("n", ("1", "true"), 2),)
    assert query == parse_query(
        None, {"user": "7", "item_set": ("a", "2"), "from_": 3, "rules": [rule("n", ["1", "true"], 2)]}, []
    )


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("[1]", "expected an object"),
        ("user=7", "not valid JSON"),
        ({"num": -1}, "num: expected a whole number >= 0"),
        ({"user": ["a"]}, "user: expected text or a number"),
        ({"itemSet": "abc"}, "itemSet: expected a list"),
        ({"rules": [{"name": "cat", "bias": 1}]}, "'values' is required"),
        ({"dateRange": {"name": "d", "after": "03/04/2026"}}, "dateRange.after: '03/04/2026' is not a date"),
    ],
)
def test_a_bad_query_names_the_field(query, message):
    with pytest.raises(QueryError, match=message):
        parse_query(query, {}, [])


KEYS = st.sampled_from(
    ["algorithm", "algorithms", "params", "name", "indicators", "aliases", "rules", "values", "bias", "rankings",
     "type", "duration", "offsetDate", "num", "seed", "user", "itemSet", "dateRange", "after", "sparkConf", "ttl"]
)  # fmt: skip
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(st.dictionaries(KEYS, JSON), st.text("{}[]\":,/*'\u201c\\a1 \n"))
def test_nonsense_raises_only_our_own_errors(members, text):
    for source in (members, algorithm() | members, {"algorithm": {"indicators": ["a"]} | members}, "{" + text):
        with suppress(ConfigError):
            assert parse(source, []).algorithm.indicators
        with suppress(QueryError):
            assert parse_query(source, {}, []).skip >= 0
