"""Time the link kernel and its peers on the very matrices that training uses. Prints JSON.

python links.py EVENTS MIN_EVENTS THREADS REPEATS
"""

import json
import statistics
import sys
import time
import warnings

import numpy as np
import similaripy
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse

from alsolike.algorithms.cco.links import strongest_links
from alsolike.algorithms.cco.sampling import downsample, training_users, user_matrix
from alsolike.data.events import ReadOptions, read_events
from alsolike.data.grouping import group_by_user
from alsolike.data.reading.pieces import Intake
from alsolike.kernels.sparse import transpose
from alsolike.progress import Progress

LINKS, CAP = 50, 500


def matrices(path, min_events):
    log = read_events(path, ReadOptions(), Intake(), Progress())
    histories, user_hashes, _ = group_by_user(log, {"buy": ["buy"], "view": ["view"]})
    users = training_users(histories.events, histories.terms.of_kind(0), min_events)
    for terms in map(histories.terms.of_kind, (0, 1)):
        hashes = user_hashes[users], histories.terms.keys.hashes()[terms.start : terms.stop]
        yield downsample(user_matrix(histories.events, users, terms), CAP, 0, *hashes), len(terms)


def as_scipy(rows, width):
    cells = np.ones(len(rows.values), np.float32), rows.values.astype(np.int32), rows.offsets.astype(np.int32)
    matrix = sparse.csr_matrix(cells, shape=(rows.height, width))
    matrix = matrix[:, np.unique(rows.values)]  # similaripy fails on an empty last column
    matrix.sort_indices()
    return matrix


def main(path, min_events, threads, repeats):
    ours = list(matrices(path, min_events))
    theirs = [as_scipy(*matrix) for matrix in ours]

    def with_alsolike(indicators):
        users_of, own = transpose(*ours[0]), np.arange(ours[0][1], dtype=np.uint32)
        for matrix in ours[:indicators]:
            strongest_links(users_of, *matrix, LINKS, own_columns=own if matrix is ours[0] else None)

    def with_similaripy(indicators, block_size):
        users_of = theirs[0].T.tocsr()
        for matrix in theirs[:indicators]:
            similaripy.cosine(users_of, matrix, k=LINKS, verbose=False, num_threads=threads, block_size=block_size)

    def with_implicit():
        with warnings.catch_warnings(action="ignore"):
            CosineRecommender(K=LINKS, num_threads=threads).fit(theirs[0], show_progress=False)

    def seconds(job, *arguments):
        times = []
        for _ in range(repeats + 1):
            started = time.perf_counter()
            job(*arguments)
            times.append(time.perf_counter() - started)
        return statistics.median(times[1:])

    figures = {
        job: {
            "alsolike": seconds(with_alsolike, indicators),
            "similaripy": min(seconds(with_similaripy, indicators, block_size) for block_size in (0, None)),
        }
        for job, indicators in (("both indicators", 2), ("primary only", 1))
    }
    figures["primary only"]["implicit"] = seconds(with_implicit)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
