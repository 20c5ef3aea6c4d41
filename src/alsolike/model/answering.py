"""A page of item numbers, as results with ids, ranks and reasons."""

import math

from alsolike.config.query import Query
from alsolike.kernels.topk import unpack
from alsolike.model import explanation
from alsolike.model.querying import Prepared, QueryPath
from alsolike.model.results import Recommendation, Recommendations


def answer(path: QueryPath, query: Query, prepared: Prepared) -> Recommendations:
    codes, scores = unpack(path.run(prepared.subjects, prepared.plan, prepared.page)[1])
    items, catalogue = codes.tolist(), path.parts.catalogue
    results = Recommendations(map(Recommendation, path.shelf.decode(items), scores.tolist(), strict=True))
    if query.with_ranks:
        names = [ranking.name for ranking in path.parts.algorithm.rankings]
        for item, result in zip(items, results, strict=True):
            values = catalogue.ranks[item :: len(catalogue)].tolist() if item < len(catalogue) else []
            result.ranks = {name: rank for name, rank in zip(names, values, strict=False) if not math.isnan(rank)}
    if query.explain:
        for result, reason in zip(results, explanation.reasons(path, prepared, items, scores.tolist()), strict=True):
            result.explanation = reason
        results.explanation = explanation.explain(path, query, prepared, len(results))
    return results
