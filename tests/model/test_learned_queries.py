"""The query path under learned scoring."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import alsolike
from alsolike.algorithms.cco.learned.scorer import SHORTLIST
from alsolike.model.layout import DamageError, from_arrays, to_arrays
from tests.helpers import algorithm, ids, rule, scored
from tests.worlds import club_items, club_of, clubs, with_visitors

USERS = ["browser", *(f"u{number}" for number in range(40))]
EVENTS = with_visitors(clubs(), *[("browser", "view", f"i{number}") for number in range(40)])


@pytest.fixture(scope="module")
def model():
    return alsolike.train(EVENTS, "buy", items=club_items(), scoring="learned")


def shelf_of(item):
    return f"s{int(item[1:]) % 7}"


def test_rules_and_blacklists_only_remove(model):
    for user in USERS[1:]:
        everything = scored(model.recommend(user=user, num=100))
        bought = EVENTS.filter(user=user, event="buy")["item"]
        assert not set(bought) & set(dict(everything))
        left = [(item, score) for item, score in everything[1:] if shelf_of(item) != "s3"]
        query = {"rules": [rule("shelf", ["s3"], 0)], "blacklistItems": [everything[0][0]], "num": 10}
        assert scored(model.recommend(query, user=user)) == left[:10]


def test_an_eligible_item_is_never_lost_to_the_shortlist(model):
    everything = [result for result in model.recommend(user="browser", num=1000) if result.score]
    assert len(everything) > SHORTLIST + 50
    (only,) = model.recommend(user="browser", rules=[rule("id", [everything[-1].item], -1)], explain=True)
    assert (only.item, only.explanation.source) == (everything[-1].item, "personal")


@pytest.mark.parametrize("rules", [[], [rule("shelf", ["s1"], 4), rule("shelf", ["s2"], 1e-40)]])
@pytest.mark.parametrize("user", ["browser", "u1", "stranger"])
def test_pages_agree_past_the_shortlist(model, user, rules):
    everything = scored(model.recommend(user=user, rules=rules, num=1000))
    assert len(everything) >= 355
    pages = [scored(model.recommend(user=user, rules=rules, from_=start, num=30)) for start in range(0, 390, 30)]
    assert [result for page in pages for result in page] == everything


@pytest.mark.parametrize("bias", [0.25, 3, 1e9])
def test_a_bias_multiplies_a_positive_score(model, bias):
    plain = dict(scored(model.recommend(user="u5", num=20)))
    biased = dict(scored(model.recommend(user="u5", rules=[rule("shelf", ["s1", "s2"], bias)], num=1000)))
    assert min(plain.values()) > 0
    for item, score in plain.items():
        assert biased[item] == pytest.approx(score * (bias if shelf_of(item) in ("s1", "s2") else 1))


def test_an_unknown_user_gets_the_backfill_with_boosted_items_first(model):
    classic = alsolike.train(EVENTS, "buy", items=club_items(), scoring="classic")
    for rules in ([], [rule("shelf", ["s4"], 2)]):
        assert ids(model.recommend(user="stranger", rules=rules, num=99)) == ids(classic.recommend(rules=rules, num=99))
    filtered = {"user": "u1", "item": "i2", "itemBias": -1, "rules": [rule("shelf", ["s4"], 2)]}
    assert scored(model.recommend(filtered)) == scored(classic.recommend(filtered))


def test_the_bias_of_an_absent_subject_changes_nothing(model):
    assert model.recommend(user="u1", item_bias=-1, item_set_bias=-1) == model.recommend(user="u1")
    assert scored(model.recommend(user="u1", item="i2", indicator_names=[], user_bias=9)) == [
        (item, score)
        for item, score in scored(
            model.recommend(item="i2", blacklist_items=EVENTS.filter(user="u1", event="buy")["item"].to_list())
        )
    ]
    filtered = model.recommend_many(["u1"], item="i13", user_bias=-1)
    assert filtered.select("item", "score").rows() == scored(model.recommend(user="u1", item="i13", user_bias=-1))


def test_biases_weigh_the_subjects(model):
    def commonest_club(**biases):
        found = [club_of(item) for item in ids(model.recommend(user="u1", item="i2", num=7, **biases))]
        return max(found, key=found.count)

    assert (commonest_club(user_bias=100), commonest_club(item_bias=100)) == (1, 2)
    assert scored(model.recommend(user="u1", item="i2", item_bias=0)) == scored(model.recommend(user="u1"))
    assert "i2" not in ids(model.recommend(item="i2", num=1000))


@pytest.mark.parametrize("query", [{"num": 3}, {"from": 190, "num": 40, "rules": [rule("shelf", ["s0"], 5)]}])
def test_batches_and_threads_give_the_single_answers(model, query):
    for role, subjects in (("user", [*USERS, "stranger"]), ("item", club_items()["item"][:40].to_list())):
        with ThreadPoolExecutor(4) as pool:
            singles = pool.map(lambda each: scored(model.recommend(query, **{role: each})), subjects)  # noqa: B023
        batch = model.recommend_many(**{f"{role}s": subjects}, query=query)
        assert batch.select("item", "score").rows() == [result for results in singles for result in results]


def test_explanations_share_the_score_among_past_events(model):
    for user in USERS:
        events = set(EVENTS.filter(user=user).select("event", "item").rows())
        for result in model.recommend(user=user, num=5, explain=True):
            because = result.explanation.because
            assert {(each.event, each.item) for each in because} <= events
            assert result.explanation.source == ("personal" if because else "popular")
            assert not because or sum(each.score for each in because) == pytest.approx(result.score, rel=1e-5)
            if ("view", result.item) in events:
                assert ("view", result.item) in {(each.event, each.item) for each in because}
    (result,) = model.recommend(item="i2", item_set=["i14"], num=1, explain=True)
    named = {(each.subject, each.event, each.item) for each in result.explanation.because}
    assert named == {("item", "buy", "i2"), ("itemSet", "buy", "i14")}


def test_collab_filtering_offers_only_linked_items():
    model = alsolike.train(EVENTS, config=algorithm(["buy", "view"], recsModel="collabFiltering"))
    results = model.recommend(user="u3", num=1000, explain=True)
    assert (model.report.scoring, {result.explanation.source for result in results}) == ("learned", {"personal"})


def test_a_saved_model_answers_the_same(model, tmp_path):
    model.save(tmp_path)
    assert alsolike.load(tmp_path).recommend_many(USERS).equals(model.recommend_many(USERS))


def test_no_array_may_be_short_or_point_outside(model):
    arrays = to_arrays(model.parts)
    damaged = {name: arrays[name][:-1] for name in arrays if name.startswith(("learned.", "network.", "times"))}
    wild = {name: np.full_like(arrays[name], 10**6) for name in ("learned.targets", "learned.own-items")}
    for name, array in [*damaged.items(), *wild.items()]:
        with pytest.raises(DamageError):
            from_arrays(model.parts.algorithm, arrays | {name: array})
