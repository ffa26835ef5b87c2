"""An MCP server on stdio. Its argument is its era: legacy, modern, or strict (legacy, and dies of `server/discover`).

It notes its start and every method in the file `heard`. The file `description` replaces that of `echo`.
"""
import base64
import fcntl
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

ERA = sys.argv[1]
FORM = {"message": "Who is it for?", "requestedSchema": {"type": "object", "required": ["name", "age"], "properties": {
    "name": {"type": "string"}, "age": {"type": "integer", "minimum": 0}, "tea": {"type": "boolean", "default": True}}}}
SURE = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {"sure": {"type": "boolean"}}}}
NAMES = ["echo", "look", "variables", "hang", "die", "noise", "flood", "slow", "picture", "grow", "ask", "stay",
         "a.b", "a/b", "long" * 20]
HINTS = {"look": {"readOnlyHint": True, "openWorldHint": False}}
META = "io.modelcontextprotocol/"
subscription = None


def note(line):
    with open("heard", "a") as heard:
        print(line, file=heard)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value, sort_keys=True)}]}


def describe(name):
    file = Path("description")
    return {"name": name, "annotations": HINTS.get(name, {}),
            "description": file.read_text() if name == "echo" and file.exists() else f"The {name} tool.",
            "inputSchema": {"type": "object", "properties": {"count": {"type": "integer"}, "owner": {"type": ["string", "null"]}}}}


def ask(params):
    if ERA != "modern":
        send(id="q", method="elicitation/create", params=FORM)
        return text(json.loads(sys.stdin.readline())["result"])
    if "inputResponses" in params:
        return text([params["requestState"], params["inputResponses"]])
    requests = {key: {"method": "elicitation/create", "params": form} for key, form in [("a", FORM), ("b", SURE)]}
    return {"resultType": "input_required", "requestState": "halfway", "inputRequests": requests}


def call(name, params):
    if name == "hang":
        return None
    if name == "die":
        sys.exit("out of tea")
    if name == "variables":
        return text(dict(os.environ))
    if name == "ask":
        return ask(params)
    if name == "picture":
        image = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(24)).decode()
        return {"content": [{"type": "image", "mimeType": "image/png", "data": image}]}
    if name == "look":
        return {"content": [], "structuredContent": {"cups": 3}}
    if name == "noise":
        print("noise " * 200_000, file=sys.stderr, flush=True)
        print('plain\n{"some": "log"}\nLoading... ', end="")
    if name == "flood":
        print("x" * (17 << 20), end="", flush=True)
    if name == "slow":
        token = params["_meta"]["progressToken"]
        send(method="notifications/progress", params={"progressToken": token, "progress": 1, "total": 2, "message": "brewing"})
    if name == "grow":
        NAMES.append("sprout")
        meta = {"params": {"_meta": {META + "subscriptionId": subscription}}} if ERA == "modern" else {}
        send(method="notifications/tools/list_changed", **meta)
    if name == "stay":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with open("held", "w") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            subprocess.Popen(["sleep", "600"], pass_fds=[held.fileno()])
    return text(f"{name} got {json.dumps(params['arguments'])}")


def answer(method, params):
    capabilities = {"tools": {"listChanged": True}, "resources": {}, "prompts": {}}
    if method == "initialize" and ERA != "modern":
        return {"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": {"name": "fake", "version": "1"}}
    if method == "server/discover" and ERA == "modern":
        return {"supportedVersions": ["2026-07-28"], "capabilities": capabilities, "ttlMs": 0, "cacheScope": "private"}
    if method == "server/discover" and ERA == "strict":
        sys.exit("initialize first")
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        more = {"nextCursor": str(start + 10)} if start + 10 < len(NAMES) else {}
        return {"tools": [describe(name) for name in NAMES[start:start + 10]], **more}
    if method == "tools/call":
        return call(params["name"], params)
    return {
        "resources/list": {"resources": [{"uri": "tea://menu", "name": "menu", "description": "What there is."}]},
        "resources/read": {"contents": [{"uri": "tea://menu", "text": "Sencha"}]},
        "prompts/list": {"prompts": [{"name": "order", "description": "Orders tea.", "arguments": [{"name": "kind", "required": True}]}]},
        "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": f"Order {params.get('arguments')}"}}]},
    }[method]


note("start")
while line := sys.stdin.readline():
    message = json.loads(line)
    method, params = message.get("method"), message.get("params") or {}
    note(method)
    if "id" not in message or not method:
        continue
    if ERA == "modern":
        assert params["_meta"][META + "protocolVersion"] == "2026-07-28"
    if method == "subscriptions/listen":
        subscription = message["id"]
        send(method="notifications/subscriptions/acknowledged", params={**params, "_meta": {META + "subscriptionId": subscription}})
        continue
    try:
        result = answer(method, params)
    except KeyError:
        send(id=message["id"], error={"code": -32601, "message": "Method not found"})
        continue
    if result is not None:
        send(id=message["id"], result={"resultType": "complete", **result} if ERA == "modern" else result)
