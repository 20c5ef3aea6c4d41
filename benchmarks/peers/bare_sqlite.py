"""The least that a load can do: sort, and insert many rows to a statement with no journal and no checks.

python bare_sqlite.py EVENTS DATABASE
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import polars as pl

ROWS_PER_INSERT = 256


def main(events, database):
    Path(database).unlink(missing_ok=True)
    table = pl.read_parquet(events, columns=["user", "event", "item"]).sort("user").with_row_index("number")
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(
            """PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            CREATE TABLE events (number INTEGER, user TEXT, event TEXT, item TEXT, PRIMARY KEY (user, number))
            WITHOUT ROWID"""
        )
        for part in table.iter_slices(ROWS_PER_INSERT * 128):
            cells = [None] * (part.width * part.height)
            for at, column in enumerate(part):
                cells[at :: part.width] = column.to_list()
            for start in range(0, len(cells), part.width * ROWS_PER_INSERT):
                some = cells[start : start + part.width * ROWS_PER_INSERT]
                connection.execute(
                    "INSERT INTO events VALUES " + ",".join(["(?,?,?,?)"] * (len(some) // part.width)), some
                )
        connection.commit()


if __name__ == "__main__":
    main(*sys.argv[1:])
