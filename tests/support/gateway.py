"""A gateway on a loopback port, and a client that shows exactly what it sends back."""

import http.client
import json
import socket
import threading
from dataclasses import dataclass

from hivemind.address import Address
from hivemind.config import load_config
from hivemind.fleet import Fleet
from hivemind.gateway import Gateway
from support.user import eventually

OPENAI, ANTHROPIC, OLLAMA = CHATS = ("/v1/chat/completions", "/v1/messages", "/api/chat")

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FORECAST = {"type": "function", "function": {"name": "forecast", "description": "The weather.", "parameters": CITY}}
FORECAST_FOR_ANTHROPIC = {"name": "forecast", "description": "The weather.", "input_schema": CITY}


def asking(content="Good morning", **fields):
    """A body that all three dialects accept."""
    return {"model": "quick", "messages": [{"role": "user", "content": content}], "stream": False, **fields}


@dataclass
class Answer:
    status: int
    headers: object
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def frames(self):
        """Of a stream, in any dialect."""
        return [json.loads(line[line.index("{") :]) for line in self.text.split("\n") if "{" in line]


class Client:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def begin(self, path, body=None, headers=None):
        """Send a request, and return its connection."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, headers or {})
        return connection

    def send(self, path, body=None, headers=None):
        connection = self.begin(path, body, headers)
        response = connection.getresponse()
        answer = Answer(response.status, response.headers, response.read().decode())
        connection.close()
        return answer

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def raw(self, data):
        """All that comes back for these bytes, until the gateway closes the connection."""
        with self.connect() as line, line.makefile("rb") as stream:
            line.sendall(data)
            return stream.read()

    def recent(self, count=1):
        """What the status page is told of the latest requests, once this many have ended."""
        eventually(lambda: len(self.send("/status").json["recent"]) >= count)
        return self.send("/status").json["recent"]


def start_gateway(stack, token=""):
    """On a thread of this process, for the fleet that the user's config has now."""
    gateway = stack.enter_context(Gateway(Fleet(load_config()), Address("127.0.0.1", 0), token))
    threading.Thread(target=gateway.serve_forever, args=(0.01,), daemon=True).start()
    stack.callback(gateway.shutdown)
    return Client(gateway.address.port)
