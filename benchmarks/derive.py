"""The generated events in other shapes.

python derive.py NAME EVENTS.parquet OUT
"""

import sys

import polars as pl


def main(name, source, out):
    events = pl.scan_parquet(source)
    shape = name.partition("-")[2]
    if shape == "purchases.parquet":
        events.filter(event="buy").sink_parquet(out)
    elif shape == "events.csv":
        events.sink_csv(out)
    elif shape == "long-ids.parquet":
        digits = pl.col("user").hash().cast(pl.String).str.zfill(20)
        user = digits + "-" + pl.col("user").str.pad_start(15, "0")
        events.with_columns(user=user, item="каталог/товары/" + pl.col("item")).sink_parquet(out)
    else:
        events.select(
            "event",
            entityType=pl.lit("user"),
            entityId="user",
            targetEntityType=pl.lit("item"),
            targetEntityId="item",
            eventTime=pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ"),
        ).sink_ndjson(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
