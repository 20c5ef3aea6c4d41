"""What the parts of the store share."""

from typing import Literal

from alsolike.store.database import Database


class Tables:
    def __init__(self, database: Database) -> None:
        self._database = database

    def _revise(self, what: Literal["setup", "items"] = "setup") -> int:
        """Tell every worker of a change in this transaction."""
        with self._database.writing():
            return int(self._database.rows(f"UPDATE revisions SET {what} = {what} + 1 RETURNING {what}")[0][0])

    def _change_setup(self, statement: str, *parameters: object) -> int:
        with self._database.writing():
            if changed := self._database.run(statement, parameters):
                self._revise()
            return changed
