from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from alsolike.cli import display
from alsolike.errors import QueryError

_BATCH = "For many at once"


def recommend(
    model: Annotated[Path, Argument(metavar="DIR", help="A folder saved by alsolike train.")],
    user: Annotated[str | None, Option(metavar="ID", help="Recommend for this user.")] = None,
    item: Annotated[str | None, Option(metavar="ID", help="Recommend items like this one.")] = None,
    query: Annotated[
        str | None, Option(metavar="JSON", help="Any query fields, such as itemSet and rules. Options win over it.")
    ] = None,
    num: Annotated[int | None, Option(metavar="N", min=0, help="How many results; 20 unless configured.")] = None,
    explain: Annotated[bool, Option("--explain", help="Say why each result is there.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the reply as JSON.")] = False,
    users: Annotated[
        Path | None, Option(metavar="FILE", help="A table with a user column.", rich_help_panel=_BATCH)
    ] = None,
    all_users: Annotated[bool, Option("--all-users", help="Every user of the model.", rich_help_panel=_BATCH)] = False,
    all_items: Annotated[bool, Option("--all-items", help="Every item of the model.", rich_help_panel=_BATCH)] = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv, .tsv, .parquet or .jsonl file.", rich_help_panel=_BATCH)
    ] = None,
) -> None:
    """Answer one query, or write recommendations for many users or items to a file."""
    batches = [bool(users), all_users, all_items].count(True)
    if batches > 1 or bool(batches) != bool(out):
        raise QueryError("A batch takes --out FILE and one of --users FILE, --all-users and --all-items.")
    from alsolike.config.query import parse_query
    from alsolike.model.model import load
    from alsolike.progress import showing

    fields = {"user": user, "item": item, "num": num, "explain": explain or None}
    asked = parse_query(query, dict(fields), [])
    opened = load(model)
    if out:
        subjects = {"items": True} if all_items else {"users": users or True}
        rows = opened.recommend_to_file(out, query=query, progress=True, **subjects, **fields)
        if as_json:
            display.print_json({"rows": rows, "out": str(out)})
        else:
            display.say(f"Wrote {rows:,} recommendations to {out}.")
        return
    with showing(True):
        # People are told of an unknown user or a misspelt property even when they did not ask why.
        results = opened.recommend(query, **fields | {"explain": asked.explain or not as_json})
    if as_json:
        display.print_json(results.to_dict())
    else:
        display.print_results(opened, results, first_rank=asked.skip + 1, why=asked.explain)
