"""A small MCP server of the legacy era, which misbehaves in the way that its first argument names."""

import json
import os
import sys
import time

HABIT = sys.argv[1]
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
PAGES = {
    None: {"tools": [{"name": "echo", "inputSchema": TEXT, "annotations": {"readOnlyHint": True}}], "nextCursor": "2"},
    "2": {"tools": [{"name": name, "inputSchema": TEXT} for name in ("read_file", "where", "heard", "hang", "die")]},
}
if HABIT == "odd":
    PAGES[None] = {"tools": [7, {}, {"name": "a b", "inputSchema": {"properties": {"x": True}, "required": "x"}}]}
if HABIT == "many":
    PAGES[None] = {"tools": [{"name": f"tool{n}", "description": "long " * 500} for n in range(500)]}


def send(**fields):
    print(json.dumps({"jsonrpc": "2.0", **fields}), flush=True)


def call(id, name, arguments):
    if name == "die":
        sys.exit("out of cheese")
    texts = {
        "where": f"{os.getpid()} {os.getcwd()} {os.environ.get('WORD')} {sys.argv[2:]}",
        "heard": json.dumps(heard),
    }
    if name != "hang":
        send(id=id, result={"content": [{"type": "text", "text": texts.get(name) or arguments["text"]}]})


if HABIT == "fails":
    sys.exit("no such module")
while HABIT == "floods":
    send(method="notifications/message")
while HABIT == "endless line":
    sys.stdout.write("x" * 2**20)
while HABIT == "late" and not os.path.exists(sys.argv[2]):
    time.sleep(0.01)

heard = []
print("Server starting...", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    heard.append(message.get("method") or message)
    method, id, params = message.get("method"), message.get("id"), message.get("params")
    if method == "initialize":
        send(id="ping", method="ping")
        send(id=id, result={"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}})
    elif method == "tools/list":
        send(id=id, result=PAGES[params.get("cursor")])
    elif method == "tools/call":
        call(id, params["name"], params["arguments"])
    elif method == "server/discover" and HABIT == "strict":
        sys.exit("expected initialize")
    elif method == "server/discover" and HABIT != "deaf":
        send(id=id, error={"code": -32601, "message": "unknown"})
if HABIT == "stubborn":
    time.sleep(60)
