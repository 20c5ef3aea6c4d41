"""Commands that work on a data folder, whether or not a server runs on it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from alsolike.cli import display, options
from alsolike.config.values import as_path, duration_with_unit, now_millis
from alsolike.errors import ConfigError, NotFoundError, did_you_mean, shown

if TYPE_CHECKING:
    from alsolike.config.engine import EventWindow
    from alsolike.store.store import Store


def backup(
    folder: Annotated[Path, Argument(help="A new folder for the backup.")], data: options.Data = options.DEFAULT_DATA
) -> None:
    """Copy a server's events, configs, users and models, while it runs."""
    from alsolike.service.backup import back_up
    from alsolike.service.home import Home

    for warning in back_up(Home(data), as_path(folder)):
        display.say(f"Warning: {warning}")
    display.say(f"Backed up {data} to {folder}.")


def restore(
    folder: Annotated[Path, Argument(help="A folder that alsolike backup made.")],
    data: options.Data = options.DEFAULT_DATA,
) -> None:
    """Check a backup, and make a new data folder of it."""
    from alsolike.service import backup
    from alsolike.service.home import Home

    for warning in backup.restore(as_path(folder), Home(data)):
        display.say(f"Warning: {warning}")
    display.say(f"Restored {folder}. Next: alsolike serve --data {data}")


def clean(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The engine or app whose events to clean.")] = None,
    data: options.Data = options.DEFAULT_DATA,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="A config with an eventWindow, such as db-cleaner's.")
    ] = None,
    keep: Annotated[str | None, Option(metavar="DURATION", help="Remove older events, such as '90 days'.")] = None,
    compress_properties: Annotated[
        bool, Option("--compress-properties", help="Fold each entity's changes into one.")
    ] = False,
    remove_duplicates: Annotated[
        bool, Option("--remove-duplicates", help="Keep only the newest of equal events.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count what would go.")] = False,
) -> None:
    """Remove old and repeated events for good, and give their disk space back."""
    from alsolike.config.engine import EventWindow
    from alsolike.config.parse import open_config, parse_engine
    from alsolike.progress import showing
    from alsolike.service.home import Home
    from alsolike.store.cleaning import Cleaner

    window = EventWindow()
    if config:
        warnings: list[str] = []
        settings = parse_engine(open_config(as_path(config)), warnings)
        name, window = (
            name or settings.shared_data or settings.app_name or settings.engine_id,
            settings.event_window or window,
        )
        for warning in warnings:
            display.say(f"Warning: {warning}")
    if name is None:
        raise ConfigError("Name the engine or app to clean, or give a --config that does.")
    with Home(data).open_store() as store, showing(True, compiles=False) as progress:
        dataset, own_window = _events_of(store, name)
        window = EventWindow(
            duration=window.duration if keep is None else _duration(keep),
            compress_properties=compress_properties or window.compress_properties,
            remove_duplicates=remove_duplicates or window.remove_duplicates,
        )
        if window == EventWindow() and (config or not own_window):
            raise ConfigError(
                "Say what to clean: --keep, --compress-properties, --remove-duplicates, or an eventWindow."
            )
        window = own_window if own_window and window == EventWindow() else window
        cleaned = Cleaner(store.database, dataset, dry_run=dry_run).clean(window, now_millis(), progress)
    display.say(cleaned.in_words(dry_run=dry_run))


def _duration(text: str) -> int:
    try:
        return duration_with_unit(text)
    except ValueError as fault:
        raise ConfigError(f"--keep: {fault}.") from None


def _events_of(store: Store, name: str) -> tuple[int, EventWindow | None]:
    """The dataset, and the window of the engine of that name."""
    from alsolike.service.engines import all_engines

    engines = all_engines(store)
    if name in engines:
        return engines[name].dataset, engines[name].settings.event_window
    if dataset := store.datasets.find(name):
        return dataset.id, None
    known = [*engines, *(each.name for each in store.datasets.all())]
    raise NotFoundError(f"There is no engine or app {shown(name)}.{did_you_mean(name, known)}")
