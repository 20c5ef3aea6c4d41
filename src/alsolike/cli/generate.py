from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alsolike.cli import display
from alsolike.errors import DataError


class Kind(StrEnum):
    MACYS = "macys"
    SHOP = "shop"


def generate(
    kind: Annotated[Kind, Argument(help="shop has tastes, times and item properties; macys is pure chance.")],
    out: Annotated[Path, Option(metavar="FILE", help="The events, as .csv, .tsv, .parquet or .jsonl.")],
    items: Annotated[Path | None, Option(metavar="FILE", help="Also write the shop's items here.")] = None,
    scale: Annotated[float, Option(min=1e-5, max=1000, help="1 gives 14.4 million events.")] = 1.0,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same data.")] = 0,
) -> None:
    """Write generated events, for trials and benchmarks."""
    from alsolike.data import generate as generated
    from alsolike.data.output import TableFile
    from alsolike.progress import showing

    if items and (kind is Kind.MACYS or items.resolve() == out.resolve()):
        raise DataError("Only the shop has item properties, and they need a file of their own. Change --items.")
    events_file, items_file = TableFile(out), TableFile(items) if items else None
    written = []
    with showing(True) as progress:
        progress.step("Generating events")
        if kind is Kind.MACYS:
            pieces = generated.macys(scale, seed)
        else:
            events, catalogue = generated.shop(scale, seed)
            pieces = events.iter_slices(1 << 20)
            if items_file:
                written.append(f"{items_file.write_tables([catalogue]):,} items to {items}")
        written.insert(0, f"{events_file.write_tables(pieces):,} events to {out}")
    display.say(f"Wrote {' and '.join(written)}.")
