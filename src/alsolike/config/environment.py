"""Environment variables in a config: `system.env.NAME` as a whole value, or `${NAME}` within one."""

import os
import re
from typing import Any

from alsolike.errors import shown

_REFERENCE = re.compile(r"\Asystem\.env\.(\w+)\Z|\$\{(\w+)\}")


class _Filled(str):
    """Text with variables filled in. Messages quote it as it was written, since a variable may be a secret."""

    written: str

    def __repr__(self) -> str:
        return repr(self.written)


def masked[Shown](shown_value: Shown, config: str) -> Shown:
    """Decoded JSON, with the value of each variable that the text of a config names replaced by that name."""
    names = {name for pair in re.findall(r'"system\.env\.(\w+)"|\$\{(\w+)\}', config) for name in pair}
    references = {os.environ[name]: f"${{{name}}}" for name in names if os.environ.get(name)}
    values = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, sorted(references, key=len, reverse=True)))})(?!\w)")

    def mask(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: mask(member) for key, member in value.items()}
        if isinstance(value, list):
            return list(map(mask, value))
        return values.sub(lambda found: references[found[0]], value) if isinstance(value, str) else value

    return mask(shown_value) if references else shown_value


def substitute(value: object, warnings: list[str], *, for_messages: bool = False) -> object:
    """A copy of a decoded JSON document with its variables filled in."""

    def look_up(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2]
        if name not in os.environ:
            warnings.append(f"The environment variable {shown(name)} is not set, so its name was used as the text.")
        return os.environ.get(name, name)

    if isinstance(value, dict):
        return {key: substitute(member, warnings, for_messages=for_messages) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [substitute(member, warnings, for_messages=for_messages) for member in value]
    if isinstance(value, str) and _REFERENCE.search(value):
        filled = _Filled(_REFERENCE.sub(look_up, value))
        filled.written = value
        return filled if for_messages else str(filled)
    return value
