import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from alsolike.cli import display, options
from alsolike.cli.serve import serve as run_serve

_SCALE = 0.005


def demo(
    serve: Annotated[bool, Option("--serve", help="Then serve the shop, until it is stopped.")] = False,
    port: options.Port = None,
) -> None:
    """Train on a small generated shop and print example recommendations."""
    from alsolike.data.generate import shop
    from alsolike.model.training import train
    from alsolike.progress import showing

    events, items = shop(_SCALE)
    purchases = events.filter(event="buy")
    shoppers = purchases["user"].value_counts().sort("user")
    user, item = shoppers.filter(count=3)["user"][0], "i1"
    in_stock = {"name": "inStock", "values": ["true"], "bias": -1}
    coffee = {"name": "category", "values": ["Coffee"], "bias": -1}
    with showing(True) as progress:
        model = train(events, "buy", items=items, progress=progress)
        bought = "; ".join(str(model.title(each)) for each in purchases.filter(user=user)["item"])
        examples = {
            f"For {user}, who bought: {bought}": model.recommend(user=user, num=5, explain=True),
            f"People who like the {model.title(item)} also like": model.recommend(item=item, num=5),
            "For a new visitor, under the rules 'Coffee' and 'in stock'": model.recommend(
                rules=[coffee, in_stock], num=5
            ),
        }
    assert model.report
    display.print_report(model.report)
    for heading, results in examples.items():
        display.say(heading)
        display.print_results(model, results, why=results.explanation is not None)
        display.say()
    if not serve:
        display.say("Next, with your own file: alsolike train events.csv --primary buy --model model")
        return
    with tempfile.TemporaryDirectory(prefix="alsolike-demo-") as folder:
        events.write_parquet(events_file := Path(folder, "events.parquet"))
        items.write_parquet(items_file := Path(folder, "items.parquet"))
        display.say("Serving the same shop. Its data is deleted when the server stops.")
        sys.stdout.flush()
        run_serve(events_file, Path(folder, "data"), "127.0.0.1", port, primary="buy", items=items_file)
