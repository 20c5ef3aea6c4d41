"""Pages of item numbers, as results with ids, ranks and reasons."""

import math
from itertools import accumulate, pairwise

from alsolike.config.query import Query
from alsolike.kernels.topk import unpack
from alsolike.model import explanation
from alsolike.model.querying import Prepared, QueryPath
from alsolike.model.results import Recommendation, Recommendations


def answers(path: QueryPath, query: Query, prepared: Prepared) -> list[Recommendations]:
    """One for each of the prepared subjects. Only a query by itself can be explained."""
    sizes, keys = path.run(prepared.subjects, prepared.plan, prepared.page)
    items, single_scores = unpack(keys)
    scores = single_scores.tolist()
    results, catalogue = list(map(Recommendation, path.shelf.decode(items), scores, strict=True)), path.parts.catalogue
    if query.with_ranks:
        names = [ranking.name for ranking in path.parts.algorithm.rankings]
        for item, result in zip(items.tolist(), results, strict=True):
            values = catalogue.ranks[item :: len(catalogue)].tolist() if item < len(catalogue) else []
            result.ranks = {name: rank for name, rank in zip(names, values, strict=False) if not math.isnan(rank)}
    pages = [Recommendations(results[start:end]) for start, end in pairwise(accumulate(sizes.tolist(), initial=0))]
    if query.explain:
        for result, reason in zip(results, explanation.reasons(path, prepared, items.tolist(), scores), strict=True):
            result.explanation = reason
        pages[0].explanation = explanation.explain(path, query, prepared, len(results))
    return pages
