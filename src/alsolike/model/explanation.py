"""Why each result is there, and what shortened the list."""

from collections import defaultdict
from collections.abc import Iterator
from typing import get_args

import numpy as np
from msgspec.structs import replace

from alsolike.algorithms.cco.learned.scorer import LearnedScorer
from alsolike.config.query import Query, Rule
from alsolike.data.ids import UNKNOWN
from alsolike.errors import did_you_mean, listed, shown
from alsolike.model.eligibility import Conditions, all_items, bit_set, filters, matches
from alsolike.model.parts import Parts
from alsolike.model.querying import Prepared, QueryPath
from alsolike.model.results import Evidence, Explanation, Reason, Removal, Subject
from alsolike.model.shelf import Shelf


def reasons(path: QueryPath, prepared: Prepared, items: list[int], scores: list[float]) -> Iterator[Reason]:
    parts = path.parts
    if path.learned and prepared.plan.multiplies:
        evidence = _learned_evidence(parts, path.learned, prepared, items, scores)
    else:
        evidence = _classic_evidence(path, prepared, items)
    rules_of = {item: list[Rule]() for item in items}
    for rule in prepared.conditions.rules:
        if rule.bias > 0 and rule.bias != 1:
            for value, (holders, _) in zip(rule.values, matches(parts, path.shelf, rule), strict=True):
                for item in rules_of.keys() & holders.tolist():
                    rules_of[item].append(replace(rule, values=(value,)))
    for place, (because, rules) in enumerate(zip(evidence, rules_of.values(), strict=True)):
        because.sort(key=lambda each: -each.score)
        if because or any(rule.bias > 1 for rule in rules):
            yield Reason("personal" if because else "boost", because, rules)
        else:
            yield Reason("popular" if scores[place] else "backfill", because, rules)


def _classic_evidence(path: QueryPath, prepared: Prepared, items: list[int]) -> Iterator[list[Evidence]]:
    parts, subjects = path.parts, prepared.subjects
    sources = [
        (subject, max(bias, 0), set(path.classic.terms(subjects, number)))
        for number, (subject, bias) in enumerate(zip(get_args(Subject), subjects.biases, strict=True))
        if bias
    ]
    for item in items:
        linked = set(parts.links.terms_of.values[path.link_places(item)].tolist())
        yield [
            Evidence(subject, *parts.histories.terms.spell(term), float(np.float32(bias * parts.links.weights[term])))
            for subject, bias, terms in sources
            for term in sorted(terms & linked)
        ]


def _learned_evidence(
    parts: Parts, scorer: LearnedScorer, prepared: Prepared, items: list[int], scores: list[float]
) -> Iterator[list[Evidence]]:
    """Each item's score, shared among the events by how strongly they point to it."""
    terms, subjects = parts.histories.terms, get_args(Subject)
    credited = {item: defaultdict[tuple[int, int], float](float) for item in items}
    for item, subject, source, amount in zip(
        *scorer.credits(prepared.subjects, np.array(items, np.uint32)), strict=True
    ):
        credited[item][subject, source] += amount

    def spell(source: int) -> tuple[str, str]:
        if source < len(terms):
            return terms.spell(source)
        return parts.algorithm.indicators[0].name, parts.catalogue.ids[source - len(terms)]

    for amounts, score in zip(credited.values(), scores, strict=True):
        whole = sum(amounts.values())
        yield [
            Evidence(subjects[subject], *spell(source), float(np.float32(score * amount / whole)))
            for (subject, source), amount in amounts.items()
        ]


def explain(path: QueryPath, query: Query, prepared: Prepared, returned: int) -> Explanation:
    size = len(path.shelf)
    blacklisted = bit_set(size, path.selector.blacklisted(prepared.subjects, prepared.page))
    left, eligible, removed = all_items(size), size, []
    for cause, passing in [*filters(path.parts, path.shelf, prepared.conditions), ("the blacklist", ~blacklisted)]:
        left &= passing
        before, eligible = eligible, int(np.bitwise_count(left).sum())
        if before > eligible:
            removed.append(Removal(cause, before - eligible))

    notes = [*_subject_notes(path, query, prepared), *rule_notes(path.parts, path.shelf, prepared.conditions)]
    page = prepared.page
    if returned < min(page.num, eligible - page.skip):
        cause = "a negative bias" if page.backfill else "recsModel 'collabFiltering'"
        notes.append(f"The list is short because {cause} allows only items that match the query.")
    elif returned < (path.parts.algorithm.num if query.num is None else query.num):
        causes = "".join(f"; {removal.by} removed {removal.items:,}" for removal in removed)
        skipped = f", and the page starts after {page.skip:,}" if page.skip else ""
        notes.append(f"The list is short: {eligible:,} of {size:,} items are eligible{skipped}{causes}.")
    return Explanation(notes, removed, eligible)


def _subject_notes(path: QueryPath, query: Query, prepared: Prepared) -> Iterator[str]:
    parts = path.parts
    if query.user is not None and prepared.subjects.users[0] == UNKNOWN:
        yield f"Unknown user: there are no events of {shown(query.user)}."
    named = query.item_set if query.item is None else (query.item, *query.item_set)
    if unknown := [item for item in named if path.shelf.find(item) == UNKNOWN]:
        yield f"Unknown item: the model does not have {listed(unknown)}."
    known = [event for indicator in parts.algorithm.indicators for event in indicator.events]
    for name in query.indicator_names or ():
        if name not in known:
            yield f"No indicator is called {shown(name)}.{did_you_mean(name, known)}"
    if not path.is_personal and (named or query.user is not None):
        yield "recsModel is 'backfill', so results do not depend on the user or items."


def rule_notes(parts: Parts, shelf: Shelf, conditions: Conditions) -> Iterator[str]:
    """A sentence for each rule or date that names something no item has."""

    def hint(name: str) -> str:
        return did_you_mean(name, shelf.names)

    for rule in conditions.rules:
        if rule.name not in ("id", *parts.algorithm.histories) and shelf.spelling(rule.name) is None:
            yield f"No item has the property {shown(rule.name)}.{hint(rule.name)}"
        elif rule.values and not any(len(items) for items, _ in matches(parts, shelf, rule)):
            yield f"No item has {shown(rule.name)} with the value {listed(rule.values)}."
    ranged = conditions.date_range.name if conditions.date_range else None
    for name in (parts.algorithm.available_date_name, parts.algorithm.expire_date_name, ranged):
        if name and not len(shelf.dated(name)):
            misspelt = shelf.spelling(name) is None
            yield f"No item has a date under {shown(name)}, so every item is removed.{hint(name) * misspelt}"
