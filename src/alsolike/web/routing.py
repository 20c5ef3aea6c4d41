"""What the modules of routes share."""

from typing import Annotated

from litestar.di import NamedDependency
from litestar.params import PathParameter, QueryParameter

from alsolike.web.calls import Call

TheCall = NamedDependency[Call]
EngineId = Annotated[str, PathParameter(description="The engine's id.")]
Details = Annotated[bool, QueryParameter(description="Add each job's progress and report, and the engine's models.")]

MOST_ROWS = 10**9
