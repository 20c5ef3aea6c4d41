"""Links under `recsModel: backfill`, which learns none: those of an earlier model, or none at all."""

import numpy as np
import polars as pl

from alsolike.algorithms.cco.fit import Fit
from alsolike.algorithms.cco.links import Links
from alsolike.config.engine import Algorithm
from alsolike.data.histories import Terms
from alsolike.data.ids import Texts, scoped_keys
from alsolike.kernels.sparse import Rows, offsets_of, tally
from alsolike.model.parts import Catalogue, Parts


class CarriedLinks:
    """Holds the links by their ids, since the new model numbers items and terms afresh."""

    def __init__(self, earlier: Parts | None, algorithm: Algorithm) -> None:
        self._names = [indicator.name for indicator in algorithm.indicators]
        self._links = pl.DataFrame(
            schema={"owner": pl.String, "event": pl.String, "item": pl.String, "llr": pl.Float32}
        )
        if earlier:
            rows = earlier.links.terms_of
            owners = (np.arange(rows.height) % len(earlier.catalogue)).repeat(np.diff(rows.offsets))
            terms = earlier.histories.terms.keys.series.str.splitn("\0", 2).struct.rename_fields(["event", "item"])
            links = terms.struct.unnest()[rows.values]
            links = links.with_columns(owner=earlier.catalogue.ids.series.gather(owners), llr=earlier.links.llr)
            self._links = links.filter(pl.col("event").is_in(self._names))
        self.items = self._links["owner"].unique()
        self.terms = self._links.select("event", "item").unique()

    def renumbered(self, catalogue: Catalogue, terms: Terms) -> Fit:
        links = []
        for kind, name in enumerate(self._names):
            part = self._links.filter(event=name)
            keys = part.select(scoped_keys(pl.col("event"), pl.col("item"))).to_series()
            part = part.with_columns(
                row=catalogue.ids.find_each(Texts.of(part["owner"])).astype(np.uint32),
                column=(terms.keys.find_each(Texts.of(keys)) - terms.starts[kind]).astype(np.uint32),
            ).sort("row", "column")
            offsets = offsets_of(tally(part["row"].to_numpy(), len(catalogue)))
            links.append(Links(Rows(offsets, part["column"].to_numpy()), part["llr"].to_numpy()))
        return Fit(links, training_users=0, sampled_out=[0] * len(links))
