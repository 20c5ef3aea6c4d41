"""Harness's own example data and queries."""

import json
import shutil

import pytest

import alsolike
from tests.helpers import ids

CASES = 42


@pytest.fixture(scope="module")
def recorded(shared):
    recorded = json.loads((shared("conformance/harness") / "cases.json").read_text())
    assert len(recorded["cases"]) == CASES
    return recorded


@pytest.fixture(scope="module")
def model(shared, tmp_path_factory):
    folder, saved = shared("conformance/harness"), tmp_path_factory.mktemp("model")
    trained = alsolike.train(folder / "events.jsonl", config=folder / "engine.json")
    assert trained.report.warnings == []
    trained.save(saved)
    loaded = alsolike.load(saved)
    loaded.report = trained.report
    return loaded


def test_the_model(model, recorded):
    expected = recorded["model"]
    assert model.report.training_users == expected["users"]
    assert {each.item: each.ranks["popRank"] for each in model.recommend(num=20, withRanks=True)} == expected["popRank"]
    for item, indicators in expected["correlators"].items():
        assert model.links(item) == {name: pytest.approx(links, abs=1e-4) for name, links in indicators.items()}


@pytest.fixture(scope="module", params=["library", "posted", "imported"])
def recommend(request, shared, model, tmp_path_factory):
    if request.param == "library":
        return model.recommend
    folder, server = shared("conformance/harness"), request.getfixturevalue("server")
    engine = server.add_config(json.loads((folder / "engine.json").read_text()) | {"engineId": request.param})
    if request.param == "posted":
        engine.send(*map(json.loads, (folder / "events.jsonl").read_text().splitlines()))
    else:
        engine.import_(shutil.copy(folder / "events.jsonl", tmp_path_factory.mktemp("conformance")))
    engine.train()
    return lambda query, **more: [alsolike.Recommendation(**each) for each in engine.ask(**query | more)["result"]]


@pytest.mark.parametrize("number", range(CASES))
def test_case(recommend, recorded, number):
    case = recorded["cases"][number]
    wanted, results = case["invariants"], recommend(case["query"])
    items, scores = ids(results), [result.score for result in results]

    assert len(items) == len(set(items)) == wanted["count"]
    assert scores == sorted(scores, reverse=True)
    assert scores == pytest.approx([case["formula"][item] for item in items], abs=1e-4)
    assert scores == pytest.approx(sorted(case["formula"].values(), reverse=True)[: len(items)], abs=1e-4)
    assert not set(items) & set(wanted["excluded"])
    rest = items
    for group in [wanted["positive"], *wanted["backfill"]]:
        assert set(rest[: len(group)]) <= set(group)
        rest = rest[len(group) :]
    assert not rest

    if "boosted" in wanted:
        query = next(other["query"] for other in recorded["cases"] if other["name"] == wanted["baseline"])
        baseline = {result.item: result.score for result in recommend(query, num=20)}
        assert set(items[: len(wanted["boosted"])]) <= set(wanted["boosted"])
        for item, score in zip(items, scores, strict=True):
            assert score > baseline[item] if item in wanted["boosted"] else score == baseline[item]
