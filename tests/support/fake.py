"""A stand-in for an Ollama machine, on a real loopback socket.

It keeps the behaviour that Hivemind plans around: loads, a reload when `num_ctx` changes, one request at a time,
a prompt cache, and silence until the first token. A token is four characters of a prompt, or one word of a reply.
"""

import json
import os
import re
import select
import socket
import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Optional


@dataclass(frozen=True)
class Model:
    name: str
    billions: float = 7
    capabilities: tuple = ("completion", "tools")
    context: int = 32768
    listing: dict = field(default_factory=dict)  # more keys for its entry in /api/tags


SMALL = Model("small:3b", 3)
MEDIUM = Model("medium:7b", 7)
LARGE = Model("large:20b", 20, ("completion", "tools", "thinking"), 131072)
MODEL_OF = {"quick": SMALL.name, "interactive": MEDIUM.name, "quality": LARGE.name}


@dataclass
class Say:
    """A model's reply. After `words` words, `then` happens: hang_up, end (cleanly, too early), error or stall."""

    text: str = ""
    calls: tuple = ()  # (name, arguments) pairs
    thinking: str = ""
    swallowed: str = ""  # written by the model, but seen only in logprobs
    cut: bool = False
    words: Optional[int] = None
    then: str = "hang_up"


@dataclass
class Fail:
    """An HTTP error in place of a reply. A body of bytes is sent as it is, whatever the status."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


def call(name, **arguments):
    return Say(calls=((name, arguments),))


@dataclass
class Chat:
    """One request for an answer, as the machine saw it."""

    body: dict
    headers: dict
    at: float = field(default_factory=time.monotonic)
    prompt_tokens: int = 0
    cached_tokens: int = 0
    outcome: str = "running"  # then finished, abandoned or failed

    @property
    def model(self):
        return re.sub(":local$", "", self.body["model"])

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        return "\n".join(message.get("content") or "" for message in self.messages)

    @property
    def last(self):
        return self.messages[-1]["content"]

    @property
    def num_ctx(self):
        return self.body.get("options", {}).get("num_ctx")


class FakeOllama:
    """Gives `replies` in order, then `default` for ever. A reply is text, a Say, a Fail, or a function of the Chat.

    `state` is up, off (refuses; only at the start), asleep (accepts, and answers nothing) or stalled (answers all but
    chats). `endpoints` maps more paths to functions from the request's body to a dict, a list of frames, or a Fail.
    """

    def __init__(
        self,
        *replies,
        default="An answer.",
        models=(SMALL, MEDIUM, LARGE),
        state="up",
        cold=False,
        load_seconds=0.0,
        prompt_speed=1e7,
        speed=1e5,
        continues=True,
        most_context=None,
        slots=1,
        port=0,
    ):
        self.replies, self.default, self.state = list(replies), default, state
        self.models = {model.name: model for model in models}
        self.loaded = {} if cold else {model.name: min(4096, model.context) for model in models}
        self.load_seconds, self.prompt_speed, self.speed = load_seconds, prompt_speed, speed
        self.continues, self.most_context = continues, most_context
        self.chats, self.warm_ups, self.paths = [], [], []
        self.loads, self.cache, self.endpoints = 0, {}, {}
        self.version = "0.24.0"
        self.slots = threading.Semaphore(slots)
        self.closed = threading.Event()
        self.server = _Server(("127.0.0.1", port), _Handler, bind_and_activate=False)
        self.server.fake = self
        self.server.server_bind()
        self.port = self.server.server_address[1]
        self.host = f"127.0.0.1:{self.port}"
        if state != "off":
            self.server.server_activate()
            threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.closed.set()
        with suppress(OSError):
            self.server.socket.shutdown(socket.SHUT_RDWR)
        self.server.server_close()

    def _accept(self):
        with suppress(OSError):
            while True:
                self.server.process_request(*self.server.get_request())

    def entry(self, model):
        details = {"parameter_size": f"{model.billions}B"}
        size = int(model.billions * 6e8)
        names = {"name": model.name, "model": model.name, "digest": f"of-{model.name}"}
        return {**names, "size": size, "details": details, **model.listing}

    def next_reply(self, chat):
        reply = self.replies.pop(0) if self.replies else self.default
        reply = reply(chat) if callable(reply) else reply
        return Say(reply) if isinstance(reply, str) else reply


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 512


class _Gone(Exception):
    """The client hung up, or the machine was switched off."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self.fake, self.streaming, self.chat = self.server.fake, False, None
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.fake.paths.append(self.path)
        try:
            if self.fake.state == "asleep":
                self.pause(600)
            self.dispatch(json.loads(data or "{}"))
        except (_Gone, ConnectionError):
            self.close_connection = True
            if self.chat and self.chat.outcome == "running":
                self.chat.outcome = "abandoned"

    do_POST = do_HEAD = do_GET

    def dispatch(self, body):
        fake = self.fake
        name = re.sub(":local$", "", (body.get("model") or body.get("name", "")).lower())
        model = fake.models.get(name) or fake.models.get(f"{name}:latest")
        if self.path in fake.endpoints:
            self.respond(fake.endpoints[self.path](body))
        elif self.path in ("/", "/api/version"):
            self.respond({"version": fake.version})
        elif self.path == "/api/tags":
            self.respond({"models": [fake.entry(model) for model in fake.models.values()]})
        elif self.path == "/api/ps":
            loaded = list(fake.loaded.items())
            self.respond({"models": [dict(fake.entry(fake.models[n]), context_length=size) for n, size in loaded]})
        elif self.path not in ("/api/show", "/api/chat"):
            self.respond(Fail(404, b"404 page not found"))
        elif model is None:
            self.respond(Fail(404, f"model '{name}' not found"))
        elif self.path == "/api/show":
            facts = {"general.architecture": "fake", "fake.context_length": model.context}
            self.respond({"capabilities": model.capabilities, "model_info": facts})
        elif body.get("_debug_render_only"):
            prompt = _render(body) + ("" if fake.continues else "<end><assistant>")
            self.respond({"done": True, "_debug_info": {"rendered_template": prompt}})
        else:
            self.answer(Chat(body, dict(self.headers)), model)

    def answer(self, chat, model):
        fake, body = self.fake, chat.body
        is_warm_up = not body.get("messages") or body.get("options", {}).get("num_predict") == 1
        (fake.warm_ups if is_warm_up else fake.chats).append(chat)
        self.chat = chat
        if fake.state == "stalled":
            self.pause(600)
        context = min(chat.num_ctx or 4096, model.context)
        prompt = _render(body)
        chat.prompt_tokens = len(prompt) // 4
        refusal = self.refusal(chat, model, context)
        if refusal:
            return self.respond(refusal)
        with fake.slots:
            load_seconds = self.load(model, context)
            chat.cached_tokens = _shared_start(fake.cache.get(model.name, ""), prompt) // 4
            prompt_seconds = (chat.prompt_tokens - chat.cached_tokens) / fake.prompt_speed
            self.pause(prompt_seconds)
            fake.cache[model.name] = prompt
            reply = Say(cut=True) if is_warm_up else fake.next_reply(chat)
            if isinstance(reply, Fail):
                return self.respond(reply)
            timings = {"load_duration": int(load_seconds * 1e9), "prompt_eval_duration": int(prompt_seconds * 1e9)}
            return self.speak(chat, reply, timings)

    def refusal(self, chat, model, context):
        if chat.body.get("tools") and "tools" not in model.capabilities:
            return Fail(400, f"{model.name} does not support tools")
        calls = [call for message in chat.body.get("messages", ()) for call in message.get("tool_calls", ())]
        if any(not isinstance(call["function"]["arguments"], dict) for call in calls):
            return Fail(400, "Value looks like object, but can't find closing '}' symbol")
        if self.fake.most_context is not None and context > self.fake.most_context:
            return Fail(500, "model requires more system memory (9.9 GiB) than is available (4.2 GiB)")
        if chat.prompt_tokens > context:
            return Fail(400, "the input length exceeds the context length")
        return None

    def load(self, model, context):
        fake = self.fake
        if fake.loaded.get(model.name) == context:
            return 0
        fake.loaded.pop(model.name, None)
        fake.cache.pop(model.name, None)
        self.pause(fake.load_seconds)
        fake.loaded[model.name] = context
        fake.loads += 1
        return fake.load_seconds

    def speak(self, chat, say, timings):
        last = (chat.body.get("messages") or [{}])[-1]
        said = last["content"] if last.get("role") == "assistant" and self.fake.continues else ""
        words = _words(say.text[len(said) :] if say.text.startswith(said) else say.text)
        hidden = _words(say.swallowed + (json.dumps(say.calls) if say.calls else ""))
        started = time.monotonic()
        if say.thinking:
            self.frame({"message": {"content": "", "thinking": say.thinking}})
        for index, word in enumerate(words + hidden):
            if index == say.words:
                return self.go_wrong(say.then)
            self.pause(started + (index + 1) / self.fake.speed - time.monotonic())
            logprobs = {"logprobs": [{"token": word, "logprob": 0}]} if chat.body.get("logprobs") else {}
            if index < len(words) or logprobs:
                self.frame({"message": {"content": word if index < len(words) else ""}, **logprobs})
        calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in say.calls]
        if calls:
            self.frame({"message": {"content": "", "tool_calls": calls}})
        count = len(words + hidden)
        counts = {"prompt_eval_count": chat.prompt_tokens, "eval_count": count}
        timings["eval_duration"] = int(count / self.fake.speed * 1e9)
        chat.outcome = "finished"
        ending = {"done": True, "done_reason": "length" if say.cut else "stop"}
        self.frame({"message": {"content": ""}, **ending, **counts, **timings})
        return self.chunk(b"")

    def go_wrong(self, how):
        if how == "stall":
            self.pause(600)
        self.chat.outcome = "failed"
        if how == "hang_up":
            raise _Gone
        if how == "error":
            self.frame({"error": "an error was encountered while running the model: unexpected EOF"})
        self.chunk(b"")

    def pause(self, seconds):
        deadline = time.monotonic() + seconds
        while True:
            left = max(0, deadline - time.monotonic())
            if self.fake.closed.is_set() or select.select([self.connection], [], [], min(left, 0.05))[0]:
                raise _Gone
            if left <= 0.05:
                return

    def respond(self, value):
        if isinstance(value, list):
            for frame in value:
                self.frame(frame)
            return self.chunk(b"")
        status, headers = 200, {}
        if isinstance(value, Fail):
            status, headers = value.status, value.headers
            value = value.body if isinstance(value.body, bytes) else {"error": value.body}
            if self.chat:
                self.chat.outcome = "failed"
        data = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.begin(status, {"Content-Length": len(data), **headers})
        return self.wfile.write(b"" if self.command == "HEAD" else data)

    def frame(self, frame):
        if "message" in frame:
            frame = {"model": "fake", "done": False, **frame, "message": {"role": "assistant", **frame["message"]}}
        self.chunk(json.dumps(frame).encode() + b"\n")

    def chunk(self, data):
        if not self.streaming:
            self.streaming = True
            self.begin(200, {"Transfer-Encoding": "chunked"})
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()


def _shared_start(one, other):
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 - these are prompts, not paths


def _words(text):
    return re.findall(r"\s*\S+|\s+", text)


def _render(body):
    parts = [json.dumps(body["tools"], separators=(",", ":"))] if body.get("tools") else []
    for message in body.get("messages") or ():
        calls = json.dumps(message["tool_calls"]) if message.get("tool_calls") else ""
        parts.append(f"<{message['role']}>{message.get('content') or ''}{calls}")
    return "".join(parts)
