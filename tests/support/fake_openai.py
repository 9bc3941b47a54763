"""Stand-ins for OpenAI-compatible servers: llama.cpp's follows a real one, the other two their documentation."""

import json

from support.fake import Fail


def chunk(finish=None, **delta):
    return {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def fragment(arguments, index=0, name=None):
    opening = {"id": f"id-{index}", "type": "function"} if name else {}
    return chunk(tool_calls=[{"index": index, **opening, "function": {"name": name, "arguments": arguments}}])


def stream(*chunks, end="data: [DONE]\n\n"):
    events = [chunk(role="assistant", content=None), *chunks]
    return Fail(200, ("".join(f"data: {json.dumps(it)}\n\n" for it in events) + end).encode())


def saying(*words):
    return stream(*(chunk(content=word) for word in words), chunk("stop"))


def refusing(status, message):
    return Fail(status, {"code": status, "message": message})


class FakeEngine:
    """Gives `replies` in order, then a short answer for ever, and keeps the `bodies` of the requests for them."""

    def __init__(self, user, entries, replies):
        self.replies, self.bodies, self.server = list(replies), [], user.machine(models=())
        self.host, self.endpoints = self.server.host, self.server.endpoints
        self.endpoints["/v1/models"] = lambda _: {"object": "list", "data": entries}
        self.endpoints["/v1/chat/completions"] = self._answer

    def _answer(self, body):
        self.bodies.append(body)
        return self.replies.pop(0) if self.replies else saying("An", " answer.")


def llama_cpp(user, *replies, name="Coder-7B.gguf", tools=True, vision=False):
    """`props` may be changed, as by a restart with other flags."""
    meta = {"n_ctx_train": 131072, "n_params": 7_600_000_000, "size": 4_700_000_000}
    engine = FakeEngine(user, [{"id": name, "owned_by": "llamacpp", "meta": meta}], replies)
    engine.props = {
        "default_generation_settings": {"n_ctx": 16384},
        "modalities": {"vision": vision},
        "chat_template_caps": {"supports_tools": tools},
    }
    engine.endpoints[f"/props?model={name}&autoload=false"] = lambda _: engine.props
    engine.endpoints["/apply-template"] = lambda body: {"prompt": "<assistant>" + body["messages"][-1]["content"]}
    return engine


def vllm(user, *replies, name="/srv/Models/Big-70B-Instruct"):
    return FakeEngine(user, [{"id": name, "owned_by": "vllm", "max_model_len": 40960}], replies)


def lm_studio(user, *details):
    engine = FakeEngine(user, [{"id": it["id"], "owned_by": "organization_owner"} for it in details], ())
    engine.endpoints["/api/v0/models"] = lambda _: {"data": details}
    return engine
