"""Tools for a model whose template has none: they are described in the prompt, and calls come back as text."""

from __future__ import annotations

from hivemind.request import Message, Request, calls_in, compact

_HOW_TO_CALL = """You have these tools:
{tools}

To use one, end your reply with a call in this form, then wait for its result:
<tool_call>{{"name":"TOOL","arguments":{{"ARGUMENT":"VALUE"}}}}</tool_call>"""


def with_tools_in_prompt(request: Request) -> Request:
    """Each message is rewritten by itself, so a longer conversation still starts with the shorter one."""
    guide = _HOW_TO_CALL.format(tools="\n".join(compact(tool.get("function", tool)) for tool in request.tools))
    messages = [_as_plain_text(message) for message in request.messages]
    opening = f"{messages.pop(0)['content']}\n\n" if messages and messages[0]["role"] == "system" else ""
    return request._replace(tools=(), messages=[{"role": "system", "content": opening + guide}, *messages])


def _as_plain_text(message: Message) -> Message:
    content = message.get("content") or ""
    if message["role"] == "tool":  # such templates drop this role
        return {"role": "user", "content": f"<tool_result>{content}</tool_result>"}
    calls = [f"<tool_call>{compact(call._asdict())}</tool_call>" for call in calls_in(message)]
    rest = {key: value for key, value in message.items() if key != "tool_calls"}
    return {**rest, "content": "\n".join(filter(None, (content, *calls)))}
