import re
import ssl

import httpx
import pytest
import trustme

from alsolike.errors import UnknownCallerError
from alsolike.service import apps
from alsolike.service.access import Tokens, hash_of
from alsolike.service.home import Home
from alsolike.store.credentials import Account
from alsolike.web.app import make_app
from alsolike.web.openapi import operations
from tests.helpers import line
from tests.servers import Server

PUBLIC = {("get", "/"), ("head", "/"), ("get", "/plugins.json")}
FOR_ANY_USER = {("get", "/engines"), ("get", "/openapi.json")}
ROUTES = [(method, path) for path, method, _ in operations(make_app())]
KEYS = {"mine": "the key of my app", "theirs": "the key of their app"}


def token_of(server, user_id, secret):
    reply = server.http.post("/auth/token", auth=(user_id, secret), data={"grant_type": "client_credentials"}).json()
    assert (reply["token_type"], reply["expires_in"]) == ("bearer", 3600)
    return {"authorization": f"Bearer {reply['access_token']}"}


def log_in(server):
    secret = (server.data / "admin.secret").read_text().strip()
    server.http.headers.update(token_of(server, (server.data / "admin.id").read_text().strip(), secret))
    return secret


def new_client(server, engine_id):
    user = server.http.post("/auth/users", json={"roleSetId": "client", "resourceId": engine_id}).json()
    return user, server.client(headers=token_of(server, user["userId"], user["secret"]))


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("guarded"), "--engine", "mine", environment={"HARNESS_AUTH_ENABLED": "true"}
    ) as server:
        secret = log_in(server)
        with Home(server.data).open_store() as store:
            for name, key in KEYS.items():
                server.add_engine(top={"engineId": name})
                apps.new_app(store, name, key)
        yield server
    for file in server.folder.rglob("*"):
        if file.is_file() and file.name != "admin.secret":
            assert not any(
                each.encode() in file.read_bytes() for each in (secret, "key+of", "Bearer", *KEYS.values())
            ), file


@pytest.mark.parametrize(("method", "path"), sorted(set(ROUTES) - PUBLIC))
def test_no_route_forgets_the_login(guarded, method, path):
    url = re.sub(r"\{\w+\}", "mine", path)
    empty = {"headers": {"authorization": "Bearer"}, "params": {"accessKey": ""}}
    wrong = {"headers": {"authorization": "Bearer a.9999999999999.b"}, "params": {"accessKey": "a wrong key"}}
    with guarded.client() as nobody, new_client(guarded, "theirs")[1] as other:
        for variant in (url, f"{url}/"):
            assert [nobody.request(method, variant, **sent).status_code for sent in ({}, empty, wrong)] == [401] * 3
        if (method, path) not in FOR_ANY_USER:
            assert other.request(method, url).status_code in (401, 403)
        if not re.match(r"/(events|batch|stats|webhooks)", path):
            assert nobody.request(method, url, params={"accessKey": KEYS["theirs"]}).status_code in (401, 403)


def test_a_client_may_only_read_send_and_ask(guarded):
    with new_client(guarded, "mine")[1] as client:
        allowed = {
            route
            for route in ROUTES
            if client.request(route[0], re.sub(r"\{\w+\}", "mine", route[1])).status_code not in (401, 403)
        }
        assert [each["engineParams"]["engineId"] for each in client.get("/engines").json()] == ["mine"]
        assert client.post("/engines/mine/events", json=line("buy", "u", "A")).status_code == 201
    allowed -= PUBLIC | FOR_ANY_USER
    assert {(method, path.removeprefix("/engines/{engine_id}")) for method, path in allowed} == {
        ("get", ""), ("post", "/events"), ("put", "/events"), ("post", "/events/batch"),
        ("get", "/events/{event_id}"), ("post", "/queries"), ("post", "/queries.json"),
    }  # fmt: skip


def test_the_pio_query_route_takes_its_apps_key(guarded):
    with guarded.client() as client:
        assert client.post("/queries.json", params={"accessKey": KEYS["mine"]}).json() == {"itemScores": []}
        assert client.post("/queries.json", auth=(KEYS["mine"], "")).status_code == 200


@pytest.mark.parametrize("prefix", ["/auth/users", "/users"])
def test_grants_and_deletion_act_at_once(guarded, prefix):
    admin, (user, client) = guarded.http, new_client(guarded, "mine")
    path, client.headers["connection"] = f"{prefix}/{user['userId']}", "close"

    def statuses():
        return [{client.get(f"/engines/{name}").status_code for _ in range(8)} for name in KEYS]

    assert re.fullmatch("[A-Za-z0-9]{64}", user["secret"])
    assert statuses() == [{200}, {403}]
    grant = {"roleSetId": "client", "resourceId": "theirs"}
    assert admin.post(f"{path}/permissions", json=grant).json() == {"userId": user["userId"]} | grant
    assert admin.get(path).json() == {"userId": user["userId"], "roleSetId": "client", "engines": ["mine", "theirs"]}
    assert admin.get(path).json() in admin.get(f"{prefix}?offset=0&limit=").json()
    assert len(admin.get(f"{prefix}?offset=1&limit=1").json()) == 1
    admin.delete(f"{path}/permissions?roleSetId=client&resourceId=mine")
    assert statuses() == [{403}, {200}]
    admin.delete(f"{path}/permissions?roleSetId=client")
    assert statuses() == [{403}, {403}]
    for bad in (
        {"roleSetId": "king"},
        {"roleSetId": "admin", "resourceId": "mine"},
        {"roleSetId": "client", "resourceId": ""},
        {},
    ):
        assert admin.post(prefix, json=bad).status_code == 400
    assert admin.delete(path).json() == {"userId": user["userId"]}
    assert (statuses(), admin.get(path).status_code) == ([{401}, {401}], 404)
    assert admin.post("/auth/token", auth=(user["userId"], user["secret"])).status_code == 401
    client.close()


def test_only_the_owner_can_read_the_secrets(guarded):
    assert {(guarded.data / name).stat().st_mode & 0o777 for name in ("admin.secret", "token.key")} == {0o600}


def test_a_token_lasts_an_hour_and_cannot_be_altered():
    tokens = Tokens(b"key", {name: Account(name, hash_of(name), frozenset()) for name in ("ana", "bo")}.get)
    token = tokens.issue("ana", "ana", 0)
    tokens.caller(token, 3_599_999)
    for sent, now in ((token, 3_600_000), (token.replace("ana", "bo"), 0), (token.replace("36", "99", 1), 0), ("é", 0)):
        with pytest.raises(UnknownCallerError):
            tokens.caller(sent, now)
    with pytest.raises(UnknownCallerError):
        tokens.issue("ana", "bo", 0)


def test_open_queries_opens_that_one_route_and_tls_works(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "tls.pem")
    authority.configure_trust(context)
    options = ["--auth", "--open-queries", "--tls-cert", pem, "--tls-key", pem]
    with Server(tmp_path, *options, workers=1, verify=context) as server, server.client() as nobody:
        log_in(server)
        engine = server.add_engine()
        assert server.url.startswith("https")
        assert [nobody.post(path).status_code for path in ("/queries.json", f"{engine.path}/queries", "/stop")] == [
            200,
            401,
            401,
        ]
        with pytest.raises(httpx.TransportError):
            nobody.get(server.url.replace("https", "http"))


@pytest.mark.parametrize(
    ("options", "variables", "auth"),
    [
        ([], {}, False),
        (["--host", "::1"], {}, False),
        (["--host", "0.0.0.0"], {}, True),
        ([], {"HARNESS_URI": "http://0.0.0.0:9191", "HARNESS_AUTH_ENABLED": "false"}, True),
        (["--host", "0.0.0.0", "--open-queries"], {}, True),
        (["--host", "0.0.0.0", "--no-auth"], {}, False),
    ],
)
def test_auth_is_on_beyond_loopback_unless_refused(run, monkeypatch, options, variables, auth):
    started = []
    monkeypatch.setattr("alsolike.cli.serve.run_server", lambda settings, _: started.append(settings))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    run("serve", *options)
    assert (started[0].auth, started[0].open_queries) == (auth, "--open-queries" in options)
