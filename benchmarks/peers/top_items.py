"""From a file of purchases to every user's top 10 by item neighbours, with similaripy or implicit.

python top_items.py PEER EVENTS.parquet OUT.parquet THREADS
"""

import sys

import numpy as np
import polars as pl
from scipy import sparse

LINKS, NUM = 50, 10


def with_similaripy(matrix, threads):
    import similaripy

    options = {"verbose": False, "format_output": "csr", "num_threads": threads}
    neighbours = similaripy.cosine(matrix.T, k=LINKS, **options)
    top = similaripy.dot_product(matrix, neighbours, k=NUM, filter_cols=matrix, **options).tocoo()
    return top.row, top.col, top.data


def with_implicit(matrix, threads):
    from implicit.nearest_neighbours import CosineRecommender

    model, users = CosineRecommender(K=LINKS, num_threads=threads), np.arange(matrix.shape[0])
    model.fit(matrix, show_progress=False)
    items, scores = model.recommend(users, matrix, N=NUM)
    found = items >= 0
    return users.repeat(found.sum(axis=1)), items[found], scores[found]


def numbered(ids):
    categories = pl.Categories(ids.name)
    codes = ids.cast(pl.Categorical(categories))
    return codes.to_physical().to_numpy(), categories.to_series()


def main(peer, events_file, out, threads):
    events = pl.read_parquet(events_file, columns=["user", "item"])
    (users, user_ids), (items, item_ids) = numbered(events["user"]), numbered(events["item"])
    matrix = sparse.csr_matrix((np.ones(len(events), np.float32), (users, items)))
    matrix.data[:] = 1
    rows, columns, scores = {"similaripy": with_similaripy, "implicit": with_implicit}[peer](matrix, int(threads))
    # The rows are left unranked, which spares the peer a sort.
    pl.DataFrame({"user": user_ids.gather(rows), "item": item_ids.gather(columns), "score": scores}).write_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
