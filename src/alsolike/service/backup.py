"""Backups: a folder with the store of one moment, and the models that served then."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alsolike.errors import DataError, ModelError, StoreError, reason_of, shown
from alsolike.model import directory
from alsolike.service.access import ADMIN
from alsolike.service.home import MODELS, STORE, Home
from alsolike.store.models import ModelRow
from alsolike.store.store import Store

_ATTEMPTS = 2
_NO_SECRET = (
    "A backup has no admin.secret. The old secrets still work; if they are lost, serve on loopback without auth "
    "and run: alsolike engine user-add admin"
)


def back_up(home: Home, destination: Path) -> list[str]:
    """Returns warnings. A model can be trained again, so the loss of one does not stop the rest."""
    with home.open_store() as store, _new_folder(destination) as folder:
        for _ in range(_ATTEMPTS):  # a model may have been replaced meanwhile
            (folder / STORE).unlink(missing_ok=True)
            shutil.rmtree(folder / MODELS, ignore_errors=True)
            store.database.copy_to(folder / STORE)
            with Home(folder).open_store() as copy:
                if not (warnings := list(_gather_models(home, folder, copy))):
                    break
    return warnings


def _gather_models(home: Home, folder: Path, copy: Store) -> Iterator[str]:
    for model in copy.models.all():
        if model.role not in ("current", "previous"):
            copy.models.remove(model.id)
            continue
        try:
            shutil.copytree(home.path / model.path, folder / MODELS / model.id)
            copy.models.move(model.id, f"{MODELS}/{model.id}")
        except OSError:
            if directory.holds_model(home.path / model.path):
                raise
            yield _leave_out(copy, folder, model, "missing")


def restore(backup: Path, home: Home) -> list[str]:
    """Into a folder that is new or empty. The backup is checked, and is left as it is. Returns warnings."""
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
                return [*_check_models(folder, store), *[_NO_SECRET] * store.accounts.any_with(ADMIN)]
        except StoreError as fault:
            cause = str(fault).replace(str(folder), str(backup)).partition(". ")[0]
            raise DataError(f"Nothing was restored. {cause}. Use another backup.") from None


def _check_models(folder: Path, store: Store) -> Iterator[str]:
    for model in store.models.all():
        try:
            directory.open_parts(folder / model.path)
        except ModelError:
            yield _leave_out(store, folder, model, "damaged")


def _leave_out(store: Store, folder: Path, model: ModelRow, fault: str) -> str:
    store.models.remove(model.id)
    shutil.rmtree(folder / MODELS / model.id, ignore_errors=True)
    engine_id = next(engine.id for engine in store.engines.all() if engine.number == model.engine)
    fix = " A restored server must train it again." * (model.role == "current")
    return f"The {model.role} model of the engine {shown(engine_id)} is {fault}, so it was left out.{fix}"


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
