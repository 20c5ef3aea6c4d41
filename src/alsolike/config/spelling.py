"""Matching the keys that a user wrote to the fields of a struct."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, Literal, get_args, get_origin

import msgspec

from alsolike.config.values import plain
from alsolike.errors import did_you_mean, listed, shown

_MOST_WARNINGS = 100
_PLAIN_WORDS = {
    "`int`": "a whole number",
    "`float`": "a number",
    "`str`": "text",
    "`bool`": "true or false",
    "`array`": "a list",
    "`object`": "an object",
}


class InvalidError(Exception):
    """A value is wrong. The caller adds which document it was in."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path}: {cause}." if path else f"{cause}.")


def folded(key: object) -> str:
    """A name without its letter case and separators, so that `userBias`, `userbias` and `user_bias` are one."""
    return re.sub(r"[\W_]+", "", str(key)).casefold()


def respelt(name: str, known: Collection[str]) -> str:
    """`name` if it is known, or else the one known name that differs only in letter case and separators."""
    if name in known:
        return name
    alike = [other for other in known if folded(other) == folded(name)]
    return alike[0] if len(alike) == 1 else name


def below(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def entries(value: object, path: str) -> list[tuple[object, str]]:
    """Each member of a list, with its path."""
    if not isinstance(value, list | tuple):
        raise InvalidError(path, f"expected a list, got {shown(value)}")
    return [(entry, f"{path}[{number}]") for number, entry in enumerate(value)]


def _one_of(choices: list[str], value: object) -> str:
    for choice in choices:
        if folded(choice) == folded(value):
            return choice
    raise ValueError(f"expected one of {listed(choices)}, got {shown(value)}")


class Keys:
    """The keys of one kind of JSON object. Where two spellings of a key are both given, the main one wins."""

    def __init__(self, *names: str, synonyms: Mapping[str, str] | None = None, ignored: str = "") -> None:
        self._names = names
        self._exact = {name: name for name in names}
        self._by_fold = {folded(name): name for name in (*names, *ignored.split())}
        self._by_fold |= {folded(synonym): name for synonym, name in (synonyms or {}).items()}

    def pick(self, written: object, path: str, warnings: list[str] | None) -> dict[str, Any]:
        """The known members of `written` under their main names. A null counts as absent."""
        if not isinstance(written, Mapping):
            raise InvalidError(path, f"expected an object with keys and values, got {shown(written)}")
        picked: dict[str, Any] = {}
        for key, value in written.items():
            name = self._exact.get(key) or self._by_fold.get(folded(key))
            if name is None:
                if warnings is not None and len(warnings) < _MOST_WARNINGS:
                    hint = did_you_mean(str(key), self._names, cutoff=0.3)
                    warnings.append(f"The unknown key {shown(below(path, str(key)), 90)} was ignored.{hint}")
            elif value is not None and name in self._exact and (key == name or name not in picked):
                picked[name] = plain(value)
        return picked


class Spelling[Shape: msgspec.Struct](Keys):
    """The keys of a struct. `readers` turn what users write for a key into what its field holds."""

    def __init__(
        self,
        shape: type[Shape],
        *more_names: str,
        synonyms: Mapping[str, str] | None = None,
        readers: Mapping[str, Callable[[Any], object]] | None = None,
        ignored: str = "",
    ) -> None:
        super().__init__(*shape.__struct_encode_fields__, *more_names, synonyms=synonyms, ignored=ignored)
        self._shape, self._readers = shape, dict(readers or {})
        for field in msgspec.structs.fields(shape):
            kinds = (field.type, *get_args(field.type))
            if choices := [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]:
                self._readers[field.encode_name] = partial(_one_of, choices)

    def read(self, written: object, path: str, warnings: list[str] | None) -> Shape:
        return self.build(self.pick(written, path, warnings), path)

    def build(self, picked: dict[str, Any], path: str) -> Shape:
        """Check the members that `pick` returned, and make the struct."""
        for name in picked.keys() & self._readers.keys():
            try:
                picked[name] = self._readers[name](picked[name])
            except ValueError as fault:
                raise InvalidError(below(path, name), str(fault)) from None
        try:
            return msgspec.convert(picked, self._shape, strict=False)
        except msgspec.ValidationError as fault:
            raise self._in_plain_words(str(fault), picked, path) from None

    def _in_plain_words(self, message: str, picked: dict[str, Any], path: str) -> InvalidError:
        cause, _, place = message.partition(" - at `$.")
        key = place.rstrip("`")
        if missing := re.match(r"Object missing required field `(.*)`", cause):
            return InvalidError(path, f"the key {missing[1]!r} is required")
        cause = cause.partition(", got")[0].replace("Expected", "expected").replace(" | null", "")
        for term, words in _PLAIN_WORDS.items():
            cause = cause.replace(term, words)
        return InvalidError(below(path, key), f"{cause}, got {shown(picked[key])}" if key in picked else cause)
