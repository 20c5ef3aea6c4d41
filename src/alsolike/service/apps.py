"""PredictionIO's apps: a name, access keys and channels. An engine of that `appName` reads the default channel."""

import re
from collections.abc import Sequence

from alsolike.errors import DataError, NotFoundError, did_you_mean, listed, shown
from alsolike.service.access import hash_of, new_secret
from alsolike.store.credentials import AccessKey
from alsolike.store.datasets import Dataset
from alsolike.store.store import Store

SHORTEST_KEY = 9  # PredictionIO's client refuses a shorter one

_CHANNEL = re.compile(r"[a-zA-Z0-9-]{1,16}")


def key_id(key: AccessKey) -> str:
    """Names a key without giving it away."""
    return key.key_hash[:8]


def all_apps(store: Store) -> list[Dataset]:
    return [dataset for dataset in store.datasets.all() if dataset.is_app]


def channels_of(store: Store, app: Dataset) -> list[Dataset]:
    return [dataset for dataset in store.datasets.all() if dataset.name == app.name and dataset.channel]


def find_app(store: Store, name: str, channel: str | None = None) -> Dataset:
    """The app's default channel, or the one named."""
    app = store.datasets.find(name)
    if not app or not app.is_app:
        hint = did_you_mean(name, [each.name for each in all_apps(store)])
        raise NotFoundError(f"There is no app {shown(name)}.{hint or ' Make it with: alsolike app new NAME'}")
    if not (found := store.datasets.find(name, channel or "")):
        raise NotFoundError(f"The app {shown(name)} has no channel {shown(channel)}.")
    return found


def new_app(store: Store, name: str, key: str | None) -> tuple[Dataset, str]:
    if not name or not name.isprintable():
        raise DataError(f"{shown(name)} cannot be an app's name. Use printable text.")
    with store.writing():
        if (app := store.datasets.ensure(name)).is_app:
            raise DataError(f"There is an app {shown(name)} already. Choose another name.")
        store.datasets.mark_as_app(app.id)
        return app, new_key(store, name, key, ())


def delete_app(store: Store, name: str) -> None:
    with store.writing():
        app = find_app(store, name)
        if readers := [engine.id for engine in store.engines.all() if engine.dataset == app.id]:
            raise DataError(f"The app {shown(name)} is in use. First delete its engines: {listed(readers)}.")
        for key in store.access_keys.of_app(app.id):
            store.access_keys.remove(key.key_hash)
        for dataset in (app, *channels_of(store, app)):
            store.datasets.drop(dataset.id)


def new_key(store: Store, name: str, key: str | None, events: Sequence[str]) -> str:
    if key is not None and len(key) < SHORTEST_KEY:
        raise DataError(f"An access key has at least {SHORTEST_KEY} characters. Give a longer one, or leave it out.")
    key = key or new_secret()
    with store.writing():
        if not store.access_keys.add(hash_of(key), find_app(store, name).id, tuple(events)):
            raise DataError("That access key is in use. Give another, or leave it out.")
    return key


def delete_key(store: Store, key_or_id: str) -> AccessKey:
    with store.writing():
        for key in (key for app in all_apps(store) for key in store.access_keys.of_app(app.id)):
            if key.key_hash == hash_of(key_or_id) or key_id(key) == key_or_id:
                store.access_keys.remove(key.key_hash)
                return key
    raise NotFoundError("There is no such access key. To see the ids of an app's keys: alsolike app show NAME")


def new_channel(store: Store, name: str, channel: str) -> None:
    if not _CHANNEL.fullmatch(channel):
        raise DataError(f"{shown(channel)} cannot be a channel's name. Use up to 16 letters, digits and hyphens.")
    with store.writing():
        if store.datasets.find(find_app(store, name).name, channel):
            raise DataError(f"The app {shown(name)} has a channel {shown(channel)} already.")
        store.datasets.ensure(name, channel)


def delete_channel(store: Store, name: str, channel: str) -> None:
    if not channel:
        raise DataError("Name the channel to delete.")
    with store.writing():
        store.datasets.drop(find_app(store, name, channel).id)
