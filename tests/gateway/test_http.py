"""Who is let in, and how bad requests and bad clients are answered while the others go on."""

import http.client
import json
import select
from base64 import b64encode

import pytest

from hivemind.gateway import intake, server
from support.gateway import ANTHROPIC, OLLAMA, OPENAI, asking
from support.user import eventually

BODY = json.dumps(asking()).encode()
POST = b"POST /api/chat HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"


def basic(password):
    return {"Authorization": "Basic " + b64encode(f"anyone:{password}".encode()).decode()}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": "Bearer honey:comb"}, 200),
        ({"x-api-key": "honey:comb", "Authorization": "Bearer stale"}, 200),
        (basic("honey:comb"), 200),
        ({"x-api-key": "honey:comb", "Host": "hive.example:11435"}, 200),
        ({"x-api-key": "honey:comb", "Origin": "https://blog.example"}, 403),
        ({}, 401),
        ({"Authorization": "Bearer honey"}, 401),
        ({"Authorization": "Bearer hönig"}, 401),
        ({"Authorization": "Basic ?é"}, 401),
        (basic("wasp"), 401),
    ],
)
def test_once_there_is_a_token_every_client_needs_it(machine, serve, headers, status):
    assert serve("honey:comb").send(OPENAI, asking(), headers).status == status
    assert len(machine.chats) == (status == 200)


def test_the_token_also_guards_the_page_and_a_browser_is_asked_for_it(machine, serve):
    gateway = serve("honeycomb")
    for path in ("/", "/status", "/metrics", "/api/tags", "/absent"):
        answer = gateway.send(path)
        assert answer.status == 401 and answer.headers["WWW-Authenticate"].startswith("Basic")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "LOCALHOST:11435"}, 200),
        ({"Host": "[::1]:11435"}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "blog.example", "Origin": "http://blog.example"}, 403),
        ({"Host": "127.0.0.1.blog.example"}, 403),
        ({"Host": "notlocalhost"}, 403),
    ],
)
def test_another_sites_page_is_refused(gateway, headers, status):
    assert gateway.send("/api/version", headers=headers).status == status


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (b"hello\r\n\r\n", 400),
        (b"\r\nGET /absent HTTP/1.0\r\nHost: localhost\r\n\r\n", 404),
        (b"GET /" + b"a" * 9000 + b" HTTP/1.1\r\n\r\n", 414),
        (POST + b"A: b\r\n" * 200 + b"\r\n", 431),
        (POST.replace(b"POST", b"DELETE") + b"\r\n", 405),
        (POST.replace(b"chat", b"pull") + b"\r\n", 404),
        (POST + b"Content-Length: -1\r\n\r\n", 400),
        (POST + b"Content-Length: 2\r\nContent-Length: 3\r\n\r\n{}", 400),
        (POST + b"Content-Length: 2\r\nContent-Encoding: gzip\r\n\r\n{}", 415),
        (POST + b"Content-Length: 40000000\r\nExpect: 100-continue\r\n\r\n", 413),
        (POST + b"Transfer-Encoding: chunked\r\n\r\nFFFFFFF\r\n", 413),
        (POST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
    ],
    ids=lambda value: repr(value)[-40:],
)
def test_bad_http_gets_its_status(gateway, request_, status):
    head, _, body = gateway.raw(request_).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 %d " % status) and json.loads(body)["error"]
    assert gateway.send(OLLAMA, asking()).status == 200


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b'{"model":', b"\xff\xff\xff", b'{"temperature": NaN}', b'{"top_p": 1e999}', b"[" * 200_000],
    ids=lambda body: repr(body[:20]),
)
def test_a_bad_body_is_refused_in_the_callers_dialect(gateway, body):
    openai, anthropic, ollama = answers = [gateway.send(path, body) for path in (OPENAI, ANTHROPIC, OLLAMA)]
    assert [answer.status for answer in answers] == [400] * 3
    assert openai.json["error"]["type"] == anthropic.json["error"]["type"] == "invalid_request_error"
    assert anthropic.json["type"] == "error" and ollama.json["error"].startswith("The body")


def test_a_client_that_sends_all_of_too_large_a_body_is_still_told_why(gateway):
    assert gateway.send(OPENAI, b" " * (intake.MAX_BODY_BYTES + 1)).status == 413


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_body_saved_by_any_editor_and_sent_in_chunks_is_the_same(gateway, machine, encoding):
    data = json.dumps(asking("Grüß dich"), ensure_ascii=False).encode(encoding)
    assert gateway.send(OLLAMA, iter([data[:9], data[9:]])).status == 200
    assert machine.chats[0].last == "Grüß dich"


def test_a_client_that_waits_for_the_go_ahead_gets_it(gateway):
    with gateway.connect() as line, line.makefile("rb") as stream:
        line.sendall(POST + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(BODY))
        assert stream.readline() == b"HTTP/1.1 100 Continue\r\n"
        line.sendall(BODY)
        assert b"An answer." in stream.read()


def test_one_connection_serves_streams_and_refusals_in_turn(gateway):
    connection = http.client.HTTPConnection("127.0.0.1", gateway.port)
    connection.connect()
    line, statuses = connection.sock, []
    for method, path, body in (("POST", OPENAI, asking(stream=True)), ("POST", OPENAI, {}), ("HEAD", "/", None)) * 2:
        connection.request(method, path, None if body is None else json.dumps(body))
        with connection.getresponse() as response:
            response.read()
            statuses.append(response.status)
    assert statuses == [200, 400, 200] * 2 and connection.sock is line
    connection.close()


def test_a_stream_to_an_http_1_0_proxy_has_no_chunks(gateway):
    body = json.dumps(asking(stream=True)).encode()
    answer = gateway.raw(POST.replace(b"1.1", b"1.0") + b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    assert [json.loads(line)["done"] for line in answer.partition(b"\r\n\r\n")[2].splitlines()] == [False, False, True]


@pytest.mark.parametrize("start", [b"", POST, POST + b"Content-Length: 900\r\n\r\n{"], ids=["all", "head", "body"])
def test_a_silent_client_is_timed_out(gateway, monkeypatch, start):
    monkeypatch.setattr(intake, "PATIENCE_SECONDS", 0.05)
    assert gateway.raw(start).startswith(b"HTTP/1.1 408 ")


def test_a_client_that_drips_is_timed_out(gateway, monkeypatch):
    monkeypatch.setattr(intake, "PATIENCE_SECONDS", 0.2)
    with gateway.connect() as line:
        line.sendall(POST + b"Content-Length: 100000\r\n\r\n")
        eventually(lambda: line.sendall(b" ") or select.select([line], [], [], 0.01)[0])
        assert line.recv(100).startswith(b"HTTP/1.1 408 ")


def test_silent_clients_hold_up_nobody_until_the_limit(machine, serve, monkeypatch):
    monkeypatch.setattr(server, "MOST_CONNECTIONS", 3)
    gateway = serve()
    with gateway.connect(), gateway.connect():
        assert gateway.send(OLLAMA, asking()).status == 200
        with gateway.connect(), gateway.connect():
            eventually(lambda: gateway.send("/api/version").status == 503)
    eventually(lambda: gateway.send("/api/version").status == 200)
