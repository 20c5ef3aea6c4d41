"""Environment variables in a config: `system.env.NAME` as a whole value, or `${NAME}` within one."""

import os
import re

from alsolike.errors import shown

_REFERENCE = re.compile(r"\Asystem\.env\.(\w+)\Z|\$\{(\w+)\}")


class _Filled(str):
    """Text with variables filled in. Messages quote it as it was written, since a variable may be a secret."""

    written: str

    def __repr__(self) -> str:
        return repr(self.written)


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
