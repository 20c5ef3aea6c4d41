"""Accounts with their grants, and the access keys of apps. Only hashes of secrets are kept."""

from typing import NamedTuple

import msgspec

from alsolike.store.tables import Tables


class Account(NamedTuple):
    id: str
    secret_hash: str
    grants: frozenset[tuple[str, str]]  # a role, and an engine's id or "*"


class AccessKey(NamedTuple):
    key_hash: str
    app: int  # the dataset of its default channel
    app_name: str
    events: tuple[str, ...]  # the only names that it may send; empty for any


class Accounts(Tables):
    def get(self, account: str) -> Account | None:
        query = "SELECT secret_hash, role, resource FROM accounts LEFT JOIN grants ON account = id WHERE id = ?"
        rows = self._database.rows(query, (account,))
        return Account(account, rows[0][0], frozenset(row[1:] for row in rows if row[1])) if rows else None

    def page(self, skip: int, limit: int) -> list[Account]:
        ids = self._database.rows("SELECT id FROM accounts ORDER BY created, id LIMIT ? OFFSET ?", (limit, skip))
        return [account for (each,) in ids if (account := self.get(each))]

    def any_with(self, role: str) -> bool:
        return bool(self._database.rows("SELECT 1 FROM grants WHERE role = ? LIMIT 1", (role,)))

    def add(self, account: str, secret_hash: str, now: int) -> None:
        self._change_setup("INSERT INTO accounts VALUES (?, ?, ?)", account, secret_hash, now)

    def remove(self, account: str) -> None:
        with self._database.writing():
            self._database.run("DELETE FROM grants WHERE account = ?", (account,))
            self._change_setup("DELETE FROM accounts WHERE id = ?", account)

    def grant(self, account: str, role: str, resource: str) -> None:
        self._change_setup("INSERT INTO grants VALUES (?, ?, ?) ON CONFLICT DO NOTHING", account, role, resource)

    def revoke(self, account: str, role: str, resource: str | None) -> None:
        """With no resource, on all of them."""
        statement = "DELETE FROM grants WHERE account = ? AND role = ? AND resource = coalesce(?, resource)"
        self._change_setup(statement, account, role, resource)


class AccessKeys(Tables):
    def get(self, key_hash: str) -> AccessKey | None:
        return next(iter(self._select("key_hash = ?", key_hash)), None)

    def of_app(self, app: int) -> list[AccessKey]:
        return self._select("app = ?", app)

    def add(self, key_hash: str, app: int, events: tuple[str, ...]) -> bool:
        """False if the key is taken."""
        statement = "INSERT INTO access_keys VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        return self._change_setup(statement, key_hash, app, msgspec.json.encode(events).decode()) > 0

    def remove(self, key_hash: str) -> None:
        self._change_setup("DELETE FROM access_keys WHERE key_hash = ?", key_hash)

    def _select(self, condition: str, value: object) -> list[AccessKey]:
        query = f"""SELECT key_hash, app, name, events FROM access_keys JOIN datasets ON id = app
            WHERE name IS NOT NULL AND {condition} ORDER BY key_hash"""
        return [
            AccessKey(key_hash, app, name, tuple(msgspec.json.decode(events)))
            for key_hash, app, name, events in self._database.rows(query, (value,))
        ]
