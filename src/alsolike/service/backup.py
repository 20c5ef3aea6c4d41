"""Backups: a folder with the store of one moment, and the models that served then."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alsolike.errors import DataError, ModelError, StoreError, reason_of
from alsolike.model import directory
from alsolike.service.home import MODELS, STORE, Home

_ATTEMPTS = 3


def back_up(home: Home, destination: Path) -> None:
    with home.open_store() as store, _new_folder(destination) as folder:
        for attempt in range(1, _ATTEMPTS + 1):
            store.database.copy_to(folder / STORE)
            try:
                _gather_models(home, Home(folder))
                return
            except FileNotFoundError, shutil.Error:  # two trainings ended meanwhile, or an engine was deleted
                if attempt == _ATTEMPTS:
                    raise StoreError(
                        f"A model of {home.path} is missing. Train its engine again, and then back up."
                    ) from None
                (folder / STORE).unlink()
                shutil.rmtree(folder / MODELS, ignore_errors=True)


def restore(backup: Path, home: Home) -> None:
    """Into a folder that is new or empty. The backup is checked, and is left as it is."""
    if not (backup / STORE).is_file():
        raise DataError(f"{backup} is not a backup: it has no {STORE}. Name a folder that alsolike backup made.")
    if (backup / f"{STORE}-wal").exists():
        raise DataError(f"{backup} is a data folder, not a backup. Make one of it with: alsolike backup")
    with _new_folder(home.path) as folder:
        shutil.copy(backup / STORE, folder)
        if (backup / MODELS).is_dir():
            shutil.copytree(backup / MODELS, folder / MODELS)
        try:
            with Home(folder).open_store() as store:
                store.database.check()
                for model in store.models.all():
                    directory.open_parts(folder / model.path)
        except (StoreError, ModelError) as fault:
            cause = str(fault).replace(str(folder), str(backup)).partition(". ")[0]
            raise DataError(f"Nothing was restored. {cause}. Use another backup.") from None


def _gather_models(source: Home, copy: Home) -> None:
    with copy.open_store() as store:
        for model in store.models.all():
            if model.role in ("current", "previous"):
                shutil.copytree(source.path / model.path, copy.path / MODELS / model.id)
                store.models.move(model.id, f"{MODELS}/{model.id}")
            else:
                store.models.remove(model.id)


@contextmanager
def _new_folder(path: Path) -> Iterator[Path]:
    """Fill a folder that appears whole or not at all, and that only its owner can read."""
    path = path.absolute()
    try:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise DataError(f"{path} is not empty, so it was left alone. Name a new folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        # An empty folder may be a mounted disk, which cannot be renamed over.
        with tempfile.TemporaryDirectory(".unfinished", dir=path if path.exists() else path.parent) as unfinished:
            (folder := Path(unfinished, "contents")).mkdir(0o700)
            yield folder
            for lock in (*folder.glob(f"{STORE}-door"), *folder.glob(f"{STORE}-turn")):
                lock.unlink()
            os.sync()
            if not path.exists():
                folder.rename(path)
            for entry in sorted(folder.glob("*"), key=lambda entry: entry.name == STORE):
                entry.rename(path / entry.name)
        os.sync()
    except OSError as fault:
        raise DataError(f"{path} cannot be written: {reason_of(fault)}. Make room, or choose another place.") from None
