"""Generated events for trials and benchmarks. At scale 1, each kind has 6M purchases and 8.4M views."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import polars as pl

from alsolike.kernels.arrays import Longs
from alsolike.kernels.threads import steps

PURCHASES, VIEWS = 6_000_000, 8_400_000

_ROWS_PER_PIECE = 1_200_000
_SHOP_ITEMS, _SHOP_USERS, _SHOP_VISITS = 108_000, 1_500_000, 3_000_000
_SHOP_OPENS = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp())
_SHOP_SECONDS = 180 * 86_400
_STYLES = ["Everyday", "Compact", "Classic", "Deluxe", "Travel", "Vintage", "Modern", "Rustic", "Studio", "Nordic"]
_DEPARTMENTS = {
    "Tea": "kettle, teapot, green tea, tea strainer, teacup, tea caddy, black tea, tea cosy",
    "Coffee": "coffee beans, grinder, moka pot, espresso cup, milk frother, paper filters, tamper, carafe",
    "Baking": "loaf tin, whisk, mixing bowl, rolling pin, cake stand, cooling rack, piping bag, flour sieve",
    "Camping": "tent, sleeping bag, head torch, camp stove, flask, ground mat, folding chair, compass",
    "Cycling": "helmet, bike lock, pump, saddle, bike light, pannier, inner tube, bell",
    "Garden": "trowel, watering can, seed tray, pruning shears, hose, planter, kneeler, rake",
    "Painting": "sketchbook, brush set, easel, watercolours, canvas, palette, charcoal, varnish",
    "Running": "running shoes, running socks, water bottle, sports watch, rain jacket, shorts, foam roller, cap",
    "Desk": "notebook, fountain pen, desk lamp, stapler, ink, letter tray, planner, pencil case",
    "Guitar": "strings, capo, tuner, guitar strap, plectrums, amplifier, guitar stand, songbook",
    "Dogs": "lead, dog bed, chew toy, dog bowl, collar, grooming brush, treats, harness",
    "Knitting": "yarn, needles, stitch markers, pattern book, yarn bowl, row counter, crochet hook, project bag",
}


def macys(scale: float = 1.0, seed: int = 0) -> Iterator[pl.DataFrame]:
    """The recipe of Macy's published large test: users and items drawn independently, from geometric laws."""
    random = np.random.default_rng(seed)
    for piece in steps(max(1, round((PURCHASES + VIEWS) * scale)), _ROWS_PER_PIECE):
        size = piece.stop - piece.start
        bought = random.permutation(size) < size * PURCHASES // (PURCHASES + VIEWS)
        rate = np.where(bought, 1, 1 / 0.9) / scale
        users, items = (random.geometric(np.minimum(chance * rate, 1)) for chance in (8e-7, 6e-5))
        yield _events(users, items, pl.Series(bought))


def shop(scale: float = 1.0, seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Events and items of a shop whose visitors have tastes, so that recommendations mean something.

    Items fall into clusters of one department each. A visit browses one of its user's two clusters, and
    buys mostly what it viewed. Clusters, and items within them, follow Zipf's law.
    """
    random = np.random.default_rng(seed)
    clusters = max(len(_DEPARTMENTS), round(_SHOP_ITEMS * scale / 80))
    cluster_size = min(80, max(8, round(_SHOP_ITEMS * scale / clusters)))
    users, visits, views, purchases = (
        max(1, round(count * scale)) for count in (_SHOP_USERS, _SHOP_VISITS, VIEWS, PURCHASES)
    )

    def zipf(choices: int, draws: int, exponent: float) -> Longs:
        odds = np.arange(1, choices + 1) ** -exponent
        return random.choice(choices, draws, p=odds / odds.sum())

    activity = random.lognormal(0, 1, users)
    visitor = random.choice(users, visits, p=activity / activity.sum())
    tastes = zipf(clusters, 2 * users, 0.7).reshape(users, 2)
    visited = tastes[visitor, (random.random(visits) < 0.3).astype(int)]
    arrival = _SHOP_OPENS + random.integers(_SHOP_SECONDS, size=visits)

    def browse(count: int) -> tuple[Longs, Longs, Longs]:
        visit = random.integers(visits, size=count)
        cluster = np.where(random.random(count) < 0.1, zipf(clusters, count, 0.7), visited[visit])
        return visit, zipf(cluster_size, count, 0.8) * clusters + cluster, random.integers(900, size=count)

    viewed, unviewed = browse(views), browse(purchases - purchases * 3 // 5)
    chosen = random.choice(views, purchases * 3 // 5, replace=False)
    visit, item, delay = (np.concatenate([v, v[chosen], u]) for v, u in zip(viewed, unviewed, strict=True))
    bought = np.arange(views + purchases) >= views
    events = _events(visitor[visit] + 1, item + 1, pl.Series(bought))
    time = pl.Series((arrival[visit] + delay + 900 * bought) * 1000).cast(pl.Datetime("ms", "UTC"))
    return events.with_columns(time=time).sort("time", maintain_order=True), _items(clusters, cluster_size, random)


def _events(users: Longs, items: Longs, bought: pl.Series) -> pl.DataFrame:
    return pl.select(
        user="u" + pl.Series(users).cast(pl.String),
        item="i" + pl.Series(items).cast(pl.String),
        event=pl.when(bought).then(pl.lit("buy")).otherwise(pl.lit("view")),
    )


def _items(clusters: int, cluster_size: int, random: np.random.Generator) -> pl.DataFrame:
    departments = [(name, goods.split(", ")) for name, goods in _DEPARTMENTS.items()]
    rows = []
    for number in range(clusters * cluster_size):
        place, cluster = divmod(number, clusters)
        series, (department, goods) = cluster // len(departments), departments[cluster % len(departments)]
        style = _STYLES[place // len(goods)]
        title = f"{style} {goods[place % len(goods)]}" + (f", series {series + 1}" if series else "")
        rows.append((f"i{number + 1}", title, department, style))
    items = pl.DataFrame(rows, ["item", "title", "category", "style"], orient="row")
    return items.with_columns(
        price=random.lognormal(3, 0.7, len(items)).round(2), inStock=random.random(len(items)) < 0.95
    )
