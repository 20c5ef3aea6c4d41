"""Training the links of every indicator."""

from typing import NamedTuple

import numpy as np

from alsolike.algorithms.cco.links import NO_COLUMN, Links, strongest_links
from alsolike.algorithms.cco.sampling import downsample, training_users, user_matrix
from alsolike.config.engine import Algorithm
from alsolike.data.histories import Histories
from alsolike.errors import DataError, shown
from alsolike.kernels.arrays import Codes, Words
from alsolike.kernels.sparse import Rows, look_up, transpose
from alsolike.progress import Progress


class Fit(NamedTuple):
    links: list[Links]  # for each indicator: a row for each item, whose columns count from the indicator's first term
    training_users: int
    sampled_out: list[int]  # for each indicator


def fit_links(
    histories: Histories, user_hashes: Words, term_items: Codes, items: int, algorithm: Algorithm, progress: Progress
) -> Fit:
    """`term_items` gives the item of each primary term."""
    progress.step("Linking items", len(algorithm.indicators) * items)
    events, terms = histories.events, histories.terms
    users = training_users(events, terms.of_kind(0), algorithm.min_events_per_user)
    if not len(users):
        raise DataError(
            f"Cannot train: no user has {algorithm.min_events_per_user:,} {shown(algorithm.indicators[0].name)} "
            "events. Lower --min-events, or minEventsPerUser in the config."
        )
    seed = algorithm.fixed_seed
    row_hashes, term_hashes = user_hashes.take(users), terms.keys.hashes()
    fit = Fit([], len(users), [])
    for kind, indicator in enumerate(algorithm.indicators):
        span = terms.of_kind(kind)
        whole = user_matrix(events, users, span)
        matrix = downsample(whole, indicator.sample_cap, seed, row_hashes, term_hashes[span.start : span.stop])
        fit.sampled_out.append(len(whole.values) - len(matrix.values))
        own_columns = np.full(items, NO_COLUMN, np.uint32)
        if kind == 0:
            users_of = transpose(Rows(matrix.offsets, look_up(term_items, matrix.values)), items)
            own_columns[term_items[: len(span)]] = np.arange(len(span))
        fit.links.append(
            strongest_links(
                users_of,
                matrix,
                len(span),
                indicator.links_per_item,
                min_llr=indicator.min_llr,
                own_columns=own_columns,
                advance=progress.advance,
            )
        )
    return fit
