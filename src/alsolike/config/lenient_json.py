"""JSON as people type it: comments, trailing commas, curly quotes, a comma missing between members."""

import re
from contextlib import suppress

import msgspec
import pyjson5

from alsolike.errors import AlsolikeError

MOST_BYTES = 1 << 20
MOST_DEPTH = 32

# Strings and comments are matched whole, so that nothing inside them is taken for syntax.
_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))
      | (?P<string>"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?)
      | [\u201c\u201d](?P<curly>(?:[^"\u201c\u201d\\\n]|\\.)*+)["\u201c\u201d]
      | \S""",
    re.VERBOSE | re.DOTALL,
)
_COLON = re.compile(r"\s*:")


def decode(text: str, where: str, error: type[AlsolikeError]) -> object:
    """Parse `text`, or raise `error` with the line at fault."""
    if len(text) > MOST_BYTES:
        raise error(f"{where} is larger than the limit of {MOST_BYTES:,} characters.")
    if not text.strip():
        raise error(f"{where} is empty. It should be a JSON object.")
    with suppress(pyjson5.Json5Exception, UnicodeError):
        return decode_json5(text)
    mended = _mend(text)
    try:
        return decode_json5(mended)
    except pyjson5.Json5NestingTooDeep:
        raise error(f"{where} is nested deeper than the limit of {MOST_DEPTH} levels.") from None
    except UnicodeError:
        raise error(f"{where} holds text that is not valid Unicode. Write it as UTF-8.") from None
    except pyjson5.Json5DecoderException as fault:
        near = re.search(r"near (\d+)", str(fault.message))
        lines = mended[: int(near[1]) if near else None].split("\n")
        cause = "something opened here is never closed" if "Unclosed" in str(fault.message) else "this is unexpected"
        raise error(
            f"{where} is not valid JSON: at line {len(lines)}, column {len(lines[-1])}, {cause}. "
            "Check the quotes, commas and brackets there."
        ) from None


def decode_json5(text: str) -> object:
    """Parse `text` as it stands. Raises pyjson5's errors, or UnicodeError."""
    document = pyjson5.decode(text, maxdepth=MOST_DEPTH)
    msgspec.json.encode(document)  # refuses half of a surrogate pair, which no later step could encode
    return document


def _mend(text: str) -> str:
    """Make the two mistakes that JSON5 does not forgive into JSON5."""
    previous = "{"

    def mend_token(token: re.Match[str]) -> str:
        nonlocal previous
        if token["comment"]:
            return token[0]
        mended = token[0] if token["curly"] is None else f'"{token["curly"]}"'
        starts_member = mended[0] == '"' and _COLON.match(text, token.end())
        comma = "," if starts_member and previous not in ("{", ",") else ""
        previous = mended
        return comma + mended

    return _TOKEN.sub(mend_token, text)
