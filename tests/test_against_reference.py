"""The product and the plain reference agree on random data that reaches every cap."""

import random
from datetime import UTC, datetime

import polars as pl
import pytest

import alsolike
from tests.helpers import contents, ids, rule, write_lines
from tests.reference import Reference

ITEMS = [f"item {number}" if number % 3 else f"a rather long ítem id {number}" for number in range(90)]
USERS = [f"u{number}" for number in range(260)]
TAGS = list("abcdef")
DAY = 86_400_000


def day(number):
    return datetime.fromtimestamp(number * 86_400, UTC).isoformat()


def random_world(seed):
    rng = random.Random(seed)

    def skewed(choices, count):
        return rng.choices(choices, [1 / (place + 2) for place in range(len(choices))], k=count)

    events = [
        (user, event, target, rng.randrange(60) * DAY)
        for event, targets, count in [
            ("buy", ITEMS[:70], 1500),
            ("order", ITEMS[:70], 200),
            ("view", ITEMS[5:80], 2500),
            ("search", [*TAGS, *ITEMS[:3]], 500),
            ("unused", ITEMS, 50),
        ]
        for user, target in zip(skewed(USERS, count), skewed(targets, count), strict=True)
    ]
    makers = {
        "tags": lambda: rng.sample(TAGS, rng.randint(1, 3)),
        "brand": lambda: rng.choice(TAGS),
        "margin": lambda: rng.randint(-2, 3),
        "opens": lambda: day(rng.randrange(30)),
        "closes": lambda: day(rng.randrange(20, 60)),
    }
    properties = {item: {name: make() for name, make in makers.items() if rng.random() < 0.9} for item in ITEMS[10:]}
    rankings = [
        {"type": "popular", "duration": 20 * 86_400},
        {"type": "trending", "indicatorNames": ["buy", "view"]},
        {"type": "hot", "duration": 31 * 86_400, "offsetDate": day(50)},
        {"type": "userDefined", "name": "margin"},
    ]
    settings = {
        "indicators": [
            {"name": "buy", "aliases": ["order"], "maxCorrelatorsPerItem": 7, "maxIndicatorsPerQuery": 6},
            {"name": "view", "maxCorrelatorsPerItem": 12, "maxIndicatorsPerQuery": 9, "minLLR": rng.choice([0, 1.5])},
            {"name": "search", "aliases": rng.choice([[], ["order"]]), "maxCorrelatorsPerItem": 3},
        ],
        "scoring": "classic",
        "maxEventsPerEventType": 25,
        "minEventsPerUser": rng.choice([1, 3]),
        "seed": seed,
        "rankings": rng.sample(rankings, rng.randint(1, 3)),
        "blacklistIndicators": rng.choice([["buy"], [], ["buy", "view"]]),
        "recsModel": rng.choice(["all", "all", "collabFiltering"]),
        "rules": rng.choice([[], [rule("brand", ["a"], 0)], [rule("tags", ["b"], 3)]]),
        "userBias": rng.choice([1, 2]),
        "returnSelf": rng.random() < 0.3,
    }
    if seed % 3 == 0:
        settings |= {"availableDateName": "opens", "expireDateName": "closes"}
    return events, properties, settings


def random_query(rng):
    def random_rule():
        name, values = rng.choice(
            [("tags", TAGS), ("tags", TAGS), ("brand", TAGS), ("id", ITEMS), ("view", ITEMS), ("margin", "012")]
        )
        return rule(name, rng.sample(values, rng.randint(0, 3)), rng.choice([-1, 0, 0.3, 1, 1.5, 20]))

    fields = {
        "user": (0.7, rng.choice([*USERS[:8], rng.choice(USERS), "stranger"])),
        "item": (0.3, rng.choice([*ITEMS, "unknown"])),
        "itemSet": (0.3, rng.choices([*ITEMS, "unknown"], k=rng.randint(1, 4))),
        "rules": (0.6, [random_rule() for _ in range(rng.randint(1, 3))]),
        "dateRange": (0.15, {"name": "closes", "after": rng.choice(["", day(25)]), "before": day(rng.randrange(60))}),
        "blacklistItems": (0.2, rng.sample(ITEMS, 20)),
        "returnSelf": (0.2, rng.random() < 0.5),
        "indicatorNames": (0.15, rng.sample(["buy", "view", "search"], rng.randint(0, 2))),
        "from": (0.3, rng.choice([1, 5, 40, 200])),
        "num": (0.8, rng.choice([0, 1, 2, 5, 10, 200])),
        "currentDate": (1, day(rng.randrange(15, 35))),
    }
    fields |= {bias: (0.25, rng.choice([-1, 0, 0.5, 3])) for bias in ("userBias", "itemBias", "itemSetBias")}
    return {name: value for name, (chance, value) in fields.items() if rng.random() < chance}


def train(events, properties, settings, folder):
    table = pl.DataFrame(events, ["user", "event", "item", "time"], orient="row").cast({"time": pl.Datetime("ms")})
    items = write_lines(folder / "items.jsonl", [{"item": item, **held} for item, held in properties.items()])
    return alsolike.train(table, items=items, config={"algorithm": settings})


@pytest.fixture(scope="module", params=range(9))
def pair(request, tmp_path_factory):
    world = random_world(request.param)
    return train(*world, tmp_path_factory.mktemp("world")), Reference(*world), random.Random(request.param)


def test_links(pair):
    model, reference, _ = pair
    assert reference.sampled_out == sum(each.sampled_out for each in model.report.indicators) > 100
    assert model.report.training_users == reference.training_users
    assert max(map(len, reference.links["buy"].values())) == 7
    for item in reference.items:
        for indicator, links in model.links(item).items():
            assert list(links) == list(reference.links[indicator][item])
            assert links == pytest.approx(reference.links[indicator][item], rel=1e-6)


def test_queries(pair):
    model, reference, rng = pair
    for _ in range(150):
        query = random_query(rng)
        expected, results = reference.recommend(query), model.recommend(query)
        assert ids(results) == [item for item, _ in expected], query
        assert [result.score for result in results] == pytest.approx([score for _, score in expected], rel=1e-6)


@pytest.mark.parametrize("role", ["user", "item"])
def test_batches(pair, role):
    model, reference, rng = pair
    for _ in range(5):
        query = {name: value for name, value in random_query(rng).items() if name != role}
        subjects = [*rng.sample(USERS if role == "user" else ITEMS, 40), "unknown"]
        table = model.recommend_many(**{f"{role}s": subjects}, query=query)
        assert table.rows() == [
            (subject, rank, item, pytest.approx(score, rel=1e-6))
            for subject in subjects
            for rank, (item, score) in enumerate(reference.recommend(query | {role: subject}), query.get("from", 0) + 1)
        ]


def test_evidence_adds_up_to_the_score(pair):
    model, _, rng = pair
    for _ in range(40):
        for result in model.recommend(random_query(rng), explain=True):
            if not result.explanation.rules:
                assert sum(each.score for each in result.explanation.because) == pytest.approx(result.score, rel=1e-6)


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_the_model_depends_on_neither_row_order_nor_threads(threads, monkeypatch, tmp_path):
    events, properties, settings = random_world(1)
    settings["rankings"].append({"type": "random"})
    expected = contents(train(events, properties, settings, tmp_path))

    monkeypatch.setenv("ALSOLIKE_THREADS", str(threads))
    monkeypatch.setattr("alsolike.kernels.threads.SMALLEST_SHARE", 8)
    monkeypatch.setattr("alsolike.data.reading.tables.PIECE_ROWS", 700)
    random.Random(threads).shuffle(events)
    assert contents(train(events, dict(reversed(properties.items())), settings, tmp_path)) == expected
