"""Time single queries through the library. Prints JSON.

python queries.py MODEL
"""

import json
import sys
import time

import numpy as np

import alsolike

QUERIES = 20_000


def main(path):
    model, random = alsolike.load(path), np.random.default_rng(0)
    known_users, known_items = model.parts.histories.users, model.parts.catalogue.ids

    def mean_micros(subjects, ask):
        chosen = subjects.decode(random.integers(len(subjects), size=2 * QUERIES).tolist())
        for subject in chosen[:QUERIES]:  # warm up on other subjects than those timed
            ask(subject)
        started = time.perf_counter()
        for subject in chosen[QUERIES:]:
            ask(subject)
        return (time.perf_counter() - started) / QUERIES * 1e6

    rules = [{"name": "category", "values": ["Tea"], "bias": 2}, {"name": "inStock", "values": ["true"], "bias": -1}]
    has_properties = len(model.parts.catalogue.properties.names) > 0
    figures = {
        "Items": len(known_items),
        "`user`": mean_micros(known_users, lambda user: model.recommend(user=user, num=10)),
        "`item`": mean_micros(known_items, lambda item: model.recommend(item=item, num=10)),
        "`user`, a boost and a filter": has_properties
        and mean_micros(known_users, lambda user: model.recommend(user=user, rules=rules, num=10)),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
