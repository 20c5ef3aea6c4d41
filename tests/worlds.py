"""Small generated sites whose right answers are known."""

import numpy as np
import polars as pl

CLUBS, CLUB_SIZE = 12, 30
DAY = 86_400_000


def club_of(item):
    return int(item[1:]) % CLUBS


def clubs(users=1500, seed=0, *, timed=True, viewed_first=0.6):
    """Each user views and buys within one club of items, mostly its first, and searches for the club's word."""
    random, rows = np.random.default_rng(seed), []
    odds = 1 / np.arange(2, CLUB_SIZE + 2)
    for user in range(users):
        club, day = user % CLUBS, random.uniform(0, 100)

        def pick(count):
            within = random.choice(CLUB_SIZE, count, p=odds / odds.sum()) * CLUBS + club  # noqa: B023
            return np.where(random.random(count) < 0.15, random.integers(CLUBS * CLUB_SIZE, size=count), within)

        viewed, count = pick(random.integers(1, 9)), random.integers(0, 6)
        bought = np.where(random.random(count) < viewed_first, random.choice(viewed, count), pick(count))
        rows += [(f"u{user}", "view", f"i{item}", day + random.uniform(0, 5)) for item in viewed]
        rows += [(f"u{user}", "buy", f"i{item}", day + random.uniform(5, 30)) for item in bought]
        rows.append((f"u{user}", "search", f"word {club}", day))
    events = pl.DataFrame(rows, ["user", "event", "item", "time"], orient="row")
    return (
        events.with_columns((pl.col("time") * DAY).cast(pl.Int64).cast(pl.Datetime("ms")))
        if timed
        else events.drop("time")
    )


def club_items():
    numbers = np.arange(CLUBS * CLUB_SIZE)
    return pl.DataFrame({"item": [f"i{number}" for number in numbers], "shelf": [f"s{n % 7}" for n in numbers]})


def with_visitors(events, *visits):
    """Add (user, event, item) rows at the newest time."""
    rows = pl.DataFrame(visits, ["user", "event", "item"], orient="row")
    return pl.concat(
        [events, rows.with_columns(time=events["time"].max()) if "time" in events else rows], how="vertical_relaxed"
    )
