"""Which model serves each engine.

A model is `new` while it is written. It is then *staged*, so that every worker loads it beside the old one, and
only then becomes `current`. The one before is kept as `previous`. A `retired` one waits for its folder to be removed.
"""

from typing import Literal, NamedTuple

from alsolike.store.tables import Tables


class ModelRow(NamedTuple):
    id: str
    engine: int
    role: Literal["new", "current", "previous", "retired"]
    path: str  # within the data folder, or absolute
    item_revision: int  # it knows the item changes up to this one
    trained: int
    job: str | None = None
    staged: int | None = None
    ready: int = 0
    fault: str | None = None


class Models(Tables):
    def all(self) -> list[ModelRow]:
        return [ModelRow(*row) for row in self._database.rows(f"SELECT {', '.join(ModelRow._fields)} FROM models")]

    def of_engine(self, engine: int) -> dict[str, ModelRow]:
        """By role."""
        return {model.role: model for model in self.all() if model.engine == engine}

    def report(self, model: str) -> str | None:
        return next((row[0] for row in self._database.rows("SELECT report FROM models WHERE id = ?", (model,))), None)

    def add(self, model: ModelRow, report: str) -> None:
        names = (*ModelRow._fields, "report")
        self._database.run(
            f"INSERT INTO models ({', '.join(names)}) VALUES ({','.join('?' * len(names))})", (*model, report)
        )

    def stage(self, model: str, now: int) -> None:
        self._change_setup(
            "UPDATE models SET staged = ?, ready = 0, fault = NULL WHERE id = ? AND role != 'retired'", now, model
        )

    def note_loaded(self, model: str, fault: str | None) -> None:
        statement = (
            "UPDATE models SET ready = ready + 1, fault = coalesce(?, fault) WHERE id = ? AND staged IS NOT NULL"
        )
        self._database.run(statement, (fault, model))

    def promote(self, model: ModelRow) -> None:
        statement = """UPDATE models SET staged = NULL, role = CASE
            WHEN id = ? THEN 'current' WHEN role = 'current' THEN 'previous' ELSE 'retired' END
            WHERE engine = ? AND (id = ? OR role IN ('current', 'previous'))"""
        self._change_setup(statement, model.id, model.engine, model.id)

    def withdraw(self, model: str) -> None:
        """It is not to serve after all."""
        statement = (
            "UPDATE models SET staged = NULL, role = CASE role WHEN 'new' THEN 'retired' ELSE role END WHERE id = ?"
        )
        self._change_setup(statement, model)

    def retire_all(self, engine: int) -> None:
        self._change_setup("UPDATE models SET staged = NULL, role = 'retired' WHERE engine = ?", engine)

    def move(self, model: str, path: str) -> None:
        self._change_setup("UPDATE models SET path = ? WHERE id = ?", path, model)

    def remove(self, model: str) -> None:
        self._database.run("DELETE FROM models WHERE id = ?", (model,))
