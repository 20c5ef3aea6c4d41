"""Who may do what: accounts, their grants and their tokens."""

import hashlib
import hmac
import logging
import secrets
import string
from collections.abc import Callable
from typing import NamedTuple
from uuid import uuid4

from alsolike.config.values import now_millis
from alsolike.errors import DataError, NotFoundError, UnknownCallerError, shown
from alsolike.service.home import Home
from alsolike.store.credentials import Account
from alsolike.store.store import Store

ADMIN, CLIENT, EVERY_ENGINE = "admin", "client", "*"
TOKEN_SECONDS = 3600

log = logging.getLogger("alsolike")


class Caller(NamedTuple):
    grants: frozenset[tuple[str, str]]

    @property
    def is_admin(self) -> bool:
        return (ADMIN, EVERY_ENGINE) in self.grants

    def may_use(self, engine_id: str) -> bool:
        return self.is_admin or (CLIENT, engine_id) in self.grants or (CLIENT, EVERY_ENGINE) in self.grants


NOBODY, OPERATOR = Caller(frozenset()), Caller(frozenset([(ADMIN, EVERY_ENGINE)]))


def new_secret() -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(64))


def hash_of(secret: str) -> str:
    """Secrets are long and random, so a quick hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Tokens:
    """A token is an account's id and a time, signed. Nothing is kept of it, and grants are looked up on each use."""

    def __init__(self, key: bytes, find: Callable[[str], Account | None]) -> None:
        self._key, self._find = key, find

    def issue(self, account_id: str, secret: str, now: int) -> str:
        account = self._find(account_id)
        if not hmac.compare_digest(hash_of(secret), account.secret_hash if account else ""):
            raise UnknownCallerError("The user id or the secret is wrong.")
        claim = f"{account_id}.{now + TOKEN_SECONDS * 1000}"
        return f"{claim}.{self._signature(claim)}"

    def caller(self, token: str, now: int) -> Caller:
        claim, _, signature = token.rpartition(".")
        if hmac.compare_digest(signature.encode(), self._signature(claim).encode()):
            account_id, _, expiry = claim.rpartition(".")
            if now < int(expiry) and (account := self._find(account_id)):
                return Caller(account.grants)
        raise UnknownCallerError("The token is not valid, or has expired. Get a new one from /auth/token.")

    def _signature(self, claim: str) -> str:
        return hmac.digest(self._key, claim.encode(), "sha256").hex()


def find_account(store: Store, account_id: str) -> Account:
    if not (account := store.accounts.get(account_id)):
        raise NotFoundError(f"There is no user {shown(account_id)}.")
    return account


def add_account(store: Store, role: str, resource: str) -> tuple[str, str]:
    """Returns its id, and its secret, which is never known again."""
    account_id, secret = str(uuid4()), new_secret()
    with store.writing():
        store.accounts.add(account_id, hash_of(secret), now_millis())
        grant(store, account_id, role, resource)
    return account_id, secret


def remove_account(store: Store, account_id: str) -> None:
    with store.writing():
        store.accounts.remove(find_account(store, account_id).id)
    log.info("Deleted the user %s.", account_id)


def grant(store: Store, account_id: str, role: str, resource: str) -> None:
    _check_role(role)
    if role == ADMIN and resource != EVERY_ENGINE:
        raise DataError(
            "An admin may do everything, so that role takes no engine. Use the role 'client' for one engine."
        )
    with store.writing():
        store.accounts.grant(find_account(store, account_id).id, role, resource)
    log.info("The user %s has the role %s on %s.", account_id, role, shown(resource))


def revoke(store: Store, account_id: str, role: str, resource: str | None) -> None:
    _check_role(role)
    with store.writing():
        account = find_account(store, account_id)
        if resource not in (None, EVERY_ENGINE) and (role, EVERY_ENGINE) in account.grants:
            raise DataError(
                f"The user has the role {role!r} on every engine, so taking one away would change nothing. "
                "Revoke it on *, and grant the engines that are to stay."
            )
        store.accounts.revoke(account_id, role, resource)
    log.info("The user %s lost the role %s on %s.", account_id, role, shown(resource or EVERY_ENGINE))


def ensure_admin(store: Store, home: Home) -> None:
    with store.writing():
        if not store.accounts.any_with(ADMIN):
            account_id, secret = add_account(store, ADMIN, EVERY_ENGINE)
            home.write_secret(home.admin_id, account_id)
            home.write_secret(home.admin_secret, secret)
            log.info("Made the first admin, %s. Its secret is in %s", account_id, home.admin_secret)


def _check_role(role: str) -> None:
    if role not in (ADMIN, CLIENT):
        raise DataError(f"There is no role {shown(role)}. Use 'client' or 'admin'.")
