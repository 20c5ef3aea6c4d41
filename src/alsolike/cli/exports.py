"""Writing an export to a file."""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from alsolike.config.values import as_path
from alsolike.data.output_file import OutputFile
from alsolike.errors import DataError, counted


def write_lines(parts: Iterable[bytes], path: Path, name: str) -> str:
    """A folder gets a file called `name`. Returns a sentence on what was written."""
    import pyarrow as pa

    from alsolike.data.reading.blocks import ARROW_CODECS

    if as_path(path).is_dir():
        path /= f"{quote(name, safe='')}.json"
    codec, count = ARROW_CODECS.get(path.suffix.lower()), 0
    if path.suffix.lower() in (".csv", ".tsv", ".parquet", ".xz", ".zip"):
        raise DataError(f"An export is JSON lines, so it cannot be called {path}. End the name in .json or .json.gz.")
    with OutputFile(path).replacing() as file, pa.output_stream(file, compression=codec) as stream:
        for part in parts:
            stream.write(part)
            count += part.count(b"\n")
    return f"Wrote {counted(count, 'event')} to {path}."
