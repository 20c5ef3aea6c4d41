"""The report as one HTML file."""

import os
from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined

from alsolike.config.values import as_path
from alsolike.data.output_file import OutputFile
from alsolike.errors import DataError
from alsolike.evaluation.plots import plots
from alsolike.evaluation.results import Evaluation
from alsolike.evaluation.tables import tables

_TEMPLATES = Environment(loader=PackageLoader("alsolike.evaluation", "."), autoescape=True, undefined=StrictUndefined)


class ReportFile:
    def __init__(self, path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> None:
        if as_path(path).suffix.lower() not in (".html", ".htm"):
            raise DataError(f"The report is a web page, so it was not written to {path}. End the name in .html.")
        self._file = OutputFile(path, inputs)

    def write(self, evaluation: Evaluation) -> None:
        template = _TEMPLATES.get_template("page.html")
        page = template.render(evaluation=evaluation, tables=tables(evaluation), plots=plots(evaluation), zip=zip)
        with self._file.replacing() as file:
            file.write(page.encode())
