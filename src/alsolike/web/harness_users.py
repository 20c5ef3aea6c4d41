"""Harness's routes for tokens, users and permissions."""

import asyncio
from typing import Annotated
from urllib.parse import parse_qsl

from litestar import Router, delete, get, post
from litestar.params import FromPath, QueryParameter
from msgspec import Struct

from alsolike.config.values import now_millis
from alsolike.errors import DataError, UnknownCallerError
from alsolike.service import access
from alsolike.store.credentials import Account
from alsolike.web.calls import Access
from alsolike.web.routing import MOST_ROWS, TheCall
from alsolike.web.shapes import Permission, Shape, decoded


class Token(Struct):
    access_token: str
    token_type: str
    expires_in: int


class UserId(Shape):
    user_id: str


class Grant(UserId):
    role_set_id: str
    resource_id: str


class NewUser(Grant):
    secret: str


class User(UserId):
    role_set_id: str
    engines: list[str]

    @classmethod
    def of(cls, account: Account) -> User:
        role = access.ADMIN if access.Caller(account.grants).is_admin else access.CLIENT
        return cls(account.id, role, sorted({resource for _, resource in account.grants}))


@post("/auth/token", summary="A token, for Basic credentials", status_code=200, access=Access.PUBLIC, tags=["Users"])
async def issue_token(call: TheCall) -> Token:
    if not (credentials := call.basic_credentials()):
        raise UnknownCallerError("Send the user id and the secret as 'Authorization: Basic'.")
    token = call.node.tokens.issue(*credentials, now_millis())
    if dict(parse_qsl(await call.text())).get("grant_type", "client_credentials") != "client_credentials":
        raise DataError("grant_type must be client_credentials.")
    return Token(token, "bearer", access.TOKEN_SECONDS)


@post("/", summary="Add a user; its secret is shown only here", status_code=200, body=Permission)
async def add_user(call: TheCall) -> NewUser:
    wanted = decoded(await call.text(), Permission)
    user_id, secret = await asyncio.to_thread(access.add_account, call.node.store, wanted.role_set_id, wanted.resource)
    return NewUser(user_id, wanted.role_set_id, wanted.resource, secret)


@get("/", summary="List users")
async def list_users(
    call: TheCall,
    offset: Annotated[int, QueryParameter(ge=0, le=MOST_ROWS)] = 0,
    limit: Annotated[str, QueryParameter(pattern=r"^[0-9]{0,18}$", description="A number; empty for all.")] = "",
) -> list[User]:
    return [User.of(account) for account in call.node.store.accounts.page(offset, int(limit or MOST_ROWS))]


@get("/{user_id:str}", summary="One user")
async def get_user(call: TheCall, user_id: FromPath[str]) -> User:
    return User.of(access.find_account(call.node.store, user_id))


@delete("/{user_id:str}", summary="Delete a user", status_code=200)
async def delete_user(call: TheCall, user_id: FromPath[str]) -> UserId:
    await asyncio.to_thread(access.remove_account, call.node.store, user_id)
    return UserId(user_id)


@post("/{user_id:str}/permissions", summary="Grant a role", status_code=200, body=Permission)
async def grant(call: TheCall, user_id: FromPath[str]) -> Grant:
    wanted = decoded(await call.text(), Permission)
    await asyncio.to_thread(access.grant, call.node.store, user_id, wanted.role_set_id, wanted.resource)
    return Grant(user_id, wanted.role_set_id, wanted.resource)


@delete("/{user_id:str}/permissions", summary="Revoke a role, on one engine or on all", status_code=200)
async def revoke(
    call: TheCall,
    user_id: FromPath[str],
    role: Annotated[str, QueryParameter(name="roleSetId")],
    resource: Annotated[str, QueryParameter(name="resourceId")] = "",
) -> Grant:
    await asyncio.to_thread(access.revoke, call.node.store, user_id, role, resource or None)
    return Grant(user_id, role, resource or access.EVERY_ENGINE)


_HANDLERS = [add_user, list_users, get_user, delete_user, grant, revoke]
router = Router(
    "/",
    route_handlers=[
        issue_token,
        *(Router(path, tags=["Users"], route_handlers=_HANDLERS) for path in ("/auth/users", "/users")),
    ],
)
