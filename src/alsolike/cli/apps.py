"""`alsolike app`: PredictionIO's apps, keys and channels. It works on the store, whether or not a server runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer, confirm

from alsolike.cli import display, options

if TYPE_CHECKING:
    from alsolike.store.datasets import Dataset
    from alsolike.store.store import Store

app = Typer(no_args_is_help=True)

Name = Annotated[str, Argument(metavar="NAME", help="The app's name.")]
Key = Annotated[str | None, Option("--access-key", metavar="KEY", help="Keep a key that clients have already.")]
Channel = Annotated[str | None, Option(metavar="NAME", help="A channel, in place of the default one.")]
Force = Annotated[bool, Option("--force", "-f", help="Do not ask first.")]


@app.callback()
def _options(context: Context, data: options.Data = options.DEFAULT_DATA) -> None:
    """Manage PredictionIO apps, their access keys and their channels."""
    context.obj = data


@contextmanager
def _store(context: Context, *, create: bool = False) -> Iterator[Store]:
    from alsolike.service.home import Home

    with Home(context.obj).open_store(create=create) as store:
        yield store


def _show_key(key: str) -> None:
    display.say(f"Access Key: {key}")
    display.say("Only a hash of the key is kept, so it is not shown again.")


def _describe(store: Store, found: Dataset) -> None:
    from alsolike.service import apps

    display.say(f"Name: {found.name}")
    display.say(f"ID: {found.id}")
    for key in store.access_keys.of_app(found.id):
        display.say(f"  key {apps.key_id(key)}: {', '.join(key.events) or 'all events'}")
    for channel in apps.channels_of(store, found):
        display.say(f"  channel {channel.channel}")


@app.command()
def new(context: Context, name: Name, key: Key = None) -> None:
    """Make an app with one access key."""
    from alsolike.service import apps

    with _store(context, create=True) as store:
        made, key = apps.new_app(store, name, key)
    display.say(f"Name: {made.name}")
    display.say(f"ID: {made.id}")
    _show_key(key)


@app.command("list")
def list_apps(context: Context) -> None:
    """Every app, with the ids of its keys and its channels."""
    from alsolike.service import apps

    with _store(context) as store:
        for each in (found := apps.all_apps(store)):
            _describe(store, each)
    if not found:
        display.say("There are no apps. Make one with: alsolike app new NAME")


@app.command()
def show(context: Context, name: Name) -> None:
    """One app."""
    from alsolike.service import apps

    with _store(context) as store:
        _describe(store, apps.find_app(store, name))


@app.command()
def delete(context: Context, name: Name, force: Force = False) -> None:
    """Delete an app, with its keys, channels and events."""
    from alsolike.service import apps

    with _store(context) as store:
        apps.find_app(store, name)
        if force or confirm(f"Delete the app {name!r} and all its events?", abort=True):
            apps.delete_app(store, name)
            store.datasets.sweep()
    display.say(f"Deleted the app {name}.")


@app.command()
def key_new(
    context: Context,
    name: Name,
    events: Annotated[list[str] | None, Argument(help="The only events that it may send.")] = None,
    key: Key = None,
) -> None:
    """Add an access key."""
    from alsolike.service import apps

    with _store(context) as store:
        _show_key(apps.new_key(store, name, key, events or ()))


@app.command()
def key_delete(context: Context, key: Annotated[str, Argument(help="The key, or the id that show gives it.")]) -> None:
    """Delete an access key. It stops working at once."""
    from alsolike.service import apps

    with _store(context) as store:
        deleted = apps.delete_key(store, key)
    display.say(f"Deleted the key {apps.key_id(deleted)} of the app {deleted.app_name}.")


@app.command()
def channel_new(context: Context, name: Name, channel: str) -> None:
    """Add a channel: events of its own, which no engine reads."""
    from alsolike.service import apps

    with _store(context) as store:
        apps.new_channel(store, name, channel)
    display.say(f"Made the channel {channel}.")


@app.command()
def channel_delete(context: Context, name: Name, channel: str, force: Force = False) -> None:
    """Delete a channel and its events."""
    from alsolike.service import apps

    with _store(context) as store:
        apps.find_app(store, name, channel)
        if force or confirm(f"Delete the channel {channel!r} and all its events?", abort=True):
            apps.delete_channel(store, name, channel)
            store.datasets.sweep()
    display.say(f"Deleted the channel {channel}.")


@app.command("import")
def import_events(
    context: Context,
    name: Name,
    events: options.Events,
    channel: Channel = None,
    columns: options.Columns = None,
    time_format: options.TimeFormat = None,
) -> None:
    """Import events, such as those of pio export."""
    from alsolike.data.event_table import read_event_table
    from alsolike.data.events import ReadOptions
    from alsolike.progress import showing
    from alsolike.service import apps
    from alsolike.service.importing import Destination, Imported, Importer

    with _store(context) as store, showing(True) as progress:
        destination, imported = Destination(apps.find_app(store, name, channel).id), Imported()
        table = read_event_table(events, ReadOptions(columns, time_format), None, imported.read, progress)
        Importer(store, destination, imported, progress).load(table)
    display.say(imported.in_words())


@app.command()
def export(
    context: Context, name: Name, path: Annotated[Path, Argument(help="The file to write.")], channel: Channel = None
) -> None:
    """Write an app's events as lines that import takes."""
    from alsolike.cli.exports import write_lines
    from alsolike.service import apps
    from alsolike.service.exporting import export_lines
    from alsolike.store.events import View

    with _store(context) as store:
        display.say(write_lines(export_lines(store, View(apps.find_app(store, name, channel).id)), path, name))
