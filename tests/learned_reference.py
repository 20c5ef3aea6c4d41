"""Learned scoring with dense arrays, as docs/algorithm.md tells it."""

import math
from collections import Counter

import numpy as np

from tests import reference


def link_weights(sources, targets, own):
    """By source and target, from 0/1 matrices with a row for each user. Every positive link is kept."""
    weights, users = np.zeros((sources.shape[1], targets.shape[1], 4)), len(sources)
    votes = np.ceil(256 * np.maximum(targets.sum(1), 1) ** -0.7)
    for source, target in np.argwhere(sources.T @ targets):
        shared = sources[:, source] * targets[:, target]
        both, of_source, of_target = shared.sum(), sources[:, source].sum(), targets[:, target].sum()
        if both * users > of_source * of_target and own[source] != target:
            llr = reference.llr(both, of_source - both, of_target - both, users - of_source - of_target + both)
            walk = shared @ votes * of_source**-0.7 * of_target**-0.3
            weights[source, target] = (
                both / (of_source + 5),
                both / (of_source * of_target) ** 0.5,
                math.log1p(llr),
                walk,
            )
    return weights


def features(parts, user, length):
    """Every item's features, the query's, and which items the user's events touch."""
    tables, histories, count = parts.learned.tables, parts.histories, len(parts.catalogue)
    kinds, terms, spans = len(parts.algorithm.indicators), len(histories.terms), 1 + len(tables.clock) // 2
    weights = (tables.weights.astype(np.uint32) << 16).view(np.float32).reshape(-1, 4)
    profiles = (tables.profiles.astype(np.uint32) << 16).view(np.float32).reshape(count, -1).astype(float)

    def links(source):
        dense, span = np.zeros((count, 4)), slice(*tables.offsets[source : source + 2])
        dense[tables.targets[span]] = weights[span]
        return dense

    start, end = histories.events.offsets[user : user + 2]
    events = histories.events.values[start:end].tolist()
    fading = np.ones(len(events))
    if spans > 1:
        times = histories.times[start:end]
        fading = 2.0 ** ((times - max(tables.clock[0], times[0])) / tables.clock[1]) + 1e-9
    sums = np.zeros((kinds + 2 * (kinds > 1), spans, count, 4))
    own, lengths, taken, pool, had = np.zeros((kinds, spans, count)), np.zeros((kinds, spans)), Counter(), {}, set()
    for term in dict.fromkeys(events):
        kind, item, by_span = (
            histories.terms.kinds[term],
            tables.own_items[term],
            [1, fading[events.index(term)]][:spans],
        )
        taken[kind] += 1
        if taken[kind] <= length:
            sums[kind] += np.multiply.outer(by_span, links(term))
            lengths[kind] += by_span
            if item < count:
                own[kind, :, item] = [min(events.count(term), 16), by_span[-1]][:spans]
                pool.setdefault(item, by_span)
                had |= {item} if kind == 0 else set()
    for item, by_span in pool.items() if kinds > 1 else ():
        sums[kinds + (item not in had)] += np.multiply.outer(by_span, links(terms + item))

    touched = sums.any(axis=(0, 1, 3)) | own.any(axis=(0, 1))
    touched[np.argsort(-tables.leanings[1::2])[:30]] = True
    peaks = np.maximum(sums.max(axis=2, keepdims=True), 1e-20)
    rough = (sums / peaks)[..., [0, 3]].sum(axis=(0, 1, 3)) * tables.leanings[0::2] + tables.leanings[1::2]
    rough += tables.own_bonuses @ own[:, -1]
    best = sorted(set(np.flatnonzero(touched)) - had, key=lambda item: (-round(rough[item], 6), item))[:16]
    primary = tables.own_items[: histories.terms.starts[1]].tolist()
    hop = (
        sum(rough[item] * links(terms + item if kinds > 1 else primary.index(item)) for item in best) * touched[:, None]
    )

    pulls = {item: (1 + by_span[-1]) * profiles[item, 64] for item, by_span in pool.items()}
    taste = sum((pull * profiles[item, :64] for item, pull in pulls.items()), np.zeros(64))
    likeness = profiles[:, :64] @ taste / (np.linalg.norm(taste) + 1e-20)
    evidence = [*(sums / peaks).reshape(-1, count, 4), hop / hop.max(axis=0), own.reshape(-1, count).T]
    evidence.append(np.zeros((count, -kinds * spans % 4)))
    of_items = np.column_stack([np.sqrt(np.hstack(evidence)), likeness, likeness * profiles[:, 65], profiles[:, 66:]])
    of_query = [
        *(1, 1, math.log1p(len(pool)), profiles[list(pool), 67].sum() / max(len(pool), 1)),
        np.linalg.norm(taste) / (sum(pulls.values()) + 1e-20),
        *np.concatenate([peaks.ravel(), hop.max(axis=0)]) ** 0.25,
        *np.log1p(lengths.ravel()),
    ]
    return of_items, np.array(of_query), touched


def logits(weights, of_items, of_query):
    matrix = weights.reshape(-1, 16)
    units = np.hstack([of_items, np.tile(of_query, (len(of_items), 1))]) @ matrix[:-1]
    return np.column_stack([units[:, 0], np.maximum(units[:, 1:], 0)]) @ matrix[-1]
