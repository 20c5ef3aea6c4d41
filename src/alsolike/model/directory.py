"""A model on disk: `manifest.json`, and the folder of plain arrays that it names.

Saving writes a new folder of arrays and then renames a new manifest into place. So the directory holds
one whole model at every moment, and a process that has the old arrays mapped keeps them.
"""

import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from alsolike.config.engine import Algorithm
from alsolike.errors import ModelError, reason_of
from alsolike.kernels.threads import in_parallel
from alsolike.model.layout import DamageError, from_arrays, to_arrays
from alsolike.model.parts import Parts

FORMAT, FORMAT_VERSION = "alsolike model", 1
MANIFEST, LOCK = "manifest.json", ".alsolike.lock"

_ARRAYS = re.compile(r"^alsolike-arrays-(\d{1,18})$")


class _Heading(msgspec.Struct):
    """What every format version has."""

    format: str
    format_version: int


class _Manifest(_Heading):
    algorithm: Algorithm
    arrays: Annotated[str, msgspec.Meta(pattern=_ARRAYS.pattern)]
    crc32: dict[Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z.-]*$")], int]  # of each array's values


def holds_model(path: Path) -> bool:
    with suppress(OSError, ValueError, RecursionError):
        return msgspec.json.decode((path / MANIFEST).read_bytes(), type=_Heading).format == FORMAT
    return False


def check_destination(path: Path) -> None:
    """Refuse a place that holds anything but a model, or what an interrupted save left of one."""
    with _writing(path):
        if path.exists() and not path.is_dir():
            raise ModelError(f"{path} is a file, so no model was saved there. Name a new folder for the model.")
        if path.is_dir() and any(path.iterdir()) and not (path / LOCK).exists() and not holds_model(path):
            raise ModelError(f"{path} has files in it and is not a model, so it was left alone. Name a new folder.")
        nearest = next(folder for folder in (path.absolute(), *path.absolute().parents) if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise ModelError(f"{path} cannot be written: {nearest} is not a writable folder. Choose another place.")


def save(parts: Parts, path: Path) -> None:
    from filelock import FileLock

    check_destination(path)
    with _writing(path):
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / LOCK, preserve_lock_file=True):
            older = {int(match[1]): entry for entry in path.iterdir() if (match := _ARRAYS.match(entry.name))}
            folder = path / f"alsolike-arrays-{max(older, default=0) + 1}"
            try:
                _write_arrays(parts, folder)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            (folder / MANIFEST).replace(path / MANIFEST)
            _sync_folder(path)
            for entry in older.values():
                shutil.rmtree(entry, ignore_errors=True)


def _write_arrays(parts: Parts, folder: Path) -> None:
    folder.mkdir()
    arrays = to_arrays(parts)

    def write(name: str) -> int:
        with _durable(folder / f"{name}.npy") as file:
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(arrays[name]))
            file.write(arrays[name].data)  # unlike np.save, this says why a write failed
        return zlib.crc32(arrays[name].data)

    checksums = dict(zip(arrays, in_parallel(write, arrays), strict=True))
    manifest = _Manifest(FORMAT, FORMAT_VERSION, parts.algorithm, folder.name, checksums)
    with _durable(folder / MANIFEST) as file:
        file.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    _sync_folder(folder)


@contextmanager
def _durable(path: Path) -> Iterator[IO[bytes]]:
    with path.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _sync_folder(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        raise ModelError(
            f"The model cannot be saved in {path}: {reason_of(fault)}. Make room, or choose another place."
        ) from None


def open_parts(path: Path) -> Parts:
    try:
        while True:
            manifest = _read_manifest(path)
            try:
                arrays = in_parallel(partial(_map, path, manifest), manifest.crc32)
                return from_arrays(manifest.algorithm, dict(zip(manifest.crc32, arrays, strict=True)))
            except FileNotFoundError as fault:
                if _read_manifest(path) == manifest:  # or else a newer model has just replaced this one
                    raise DamageError(f"{fault.filename} is missing") from None
    except DamageError as damage:
        raise ModelError(f"The model in {path} is damaged: {damage}. Copy it again, or train again.") from None
    except OSError as fault:
        raise ModelError(f"The model in {path} cannot be read: {reason_of(fault)}. Check its permissions.") from None


def _read_manifest(path: Path) -> _Manifest:
    if not (path / MANIFEST).is_file():
        found = f"it has no {MANIFEST}" if path.exists() else "it does not exist"
        raise ModelError(f"{path} is not a model: {found}. Make one with: alsolike train EVENTS --model {path}")
    text = (path / MANIFEST).read_bytes()
    try:
        heading = msgspec.json.decode(text, type=_Heading)
        if heading.format_version > FORMAT_VERSION:
            raise ModelError(
                f"The model in {path} has format version {heading.format_version}, which is newer than this "
                f"alsolike reads ({FORMAT_VERSION}). Upgrade alsolike, or train again."
            )
        return msgspec.json.decode(text, type=_Manifest)
    except (ValueError, RecursionError) as fault:
        raise DamageError(f"{MANIFEST} is not valid ({reason_of(fault)})") from None


def _map(path: Path, manifest: _Manifest, name: str) -> NDArray[Any]:
    file = path / manifest.arrays / f"{name}.npy"
    try:
        array: NDArray[Any] = np.lib.format.open_memmap(file, mode="r")
    except OSError:
        raise
    except Exception:  # numpy evaluates the header, so damage there raises errors of many kinds
        raise DamageError(f"{file} is cut short or is not an array") from None
    if not array.flags.c_contiguous or not array.flags.aligned or zlib.crc32(array.data) != manifest.crc32[name]:
        raise DamageError(f"{file} does not match its checksum")
    return array
