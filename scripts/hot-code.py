#!/usr/bin/env python3
"""Writes crates/cli/hot-code.txt: the functions that a run calls, which the linker then puts side by side.

Run it before a release. It builds pawl, unless it is given a release binary that has its symbols, and needs valgrind.
"""
from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# No command, as the sandbox does not work under valgrind.
CALLS = [
    ("write", {"path": "a.txt", "content": "tea\n"}),
    ("read", {"path": "a.txt"}),
    ("edit", {"path": "a.txt", "old": "tea", "new": "rye"}),
]


class Model(BaseHTTPRequestHandler):
    """Makes each of the calls if the task is `work`, and then answers."""

    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        done = sum(message["role"] == "tool" for message in messages)
        delta: dict[str, object] = {"role": "assistant", "content": "done"}
        if messages[1]["content"].endswith("\nwork") and done < len(CALLS):
            function = {"name": CALLS[done][0], "arguments": json.dumps(CALLS[done][1])}
            delta = {"tool_calls": [{"index": 0, "id": f"c{done}", "function": function}]}
        events = [{"choices": [{"delta": delta}]}, {"choices": [{"delta": {}, "finish_reason": "stop"}]},
                  {"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 10}}]
        body = "".join(f"data: {data}\n\n" for data in [*map(json.dumps, events), "[DONE]"])
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self.wfile.write(f"{len(body):x}\r\n{body}\r\n0\r\n\r\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def build() -> Path:
    # Given to rustc alone, as another profile would change every name.
    subprocess.run(["cargo", "rustc", "--release", "--locked", "-p", "pawl-cli", "--bin", "pawl", "--", "-Cstrip=none"], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/pawl"


def called(pawl: Path, home: Path, arguments: list[str]) -> set[str]:
    trace = ["valgrind", f"--log-file={home}/log", "--tool=callgrind", "--demangle=no", "--compress-strings=no", f"--callgrind-out-file={home}/trace"]
    subprocess.run([*trace, pawl, "run", *arguments], cwd=home / "work", stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                   env={"HOME": str(home), "PATH": os.environ["PATH"], "OPENAI_API_KEY": "not-a-real-key"}, check=True)
    return set(re.findall(r"^fn=([^'\n]+)", (home / "trace").read_text(), re.MULTILINE))


def main() -> None:
    pawl = Path(sys.argv[1]).resolve() if sys.argv[1:] else build()
    symbols = subprocess.run(["nm", "--defined-only", "--just-symbols", pawl], capture_output=True, text=True, check=True).stdout
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "work").mkdir()
        (home / ".pawl").mkdir()
        (home / ".pawl/config.toml").write_text(f'[model]\nid = "openai-compatible/m"\nbase_url = "{url}"\n')
        called(pawl, home, ["--session", "s", "hello"])  # This one also creates the journal, which few runs do.
        answering = called(pawl, home, ["hello"])
        answering |= called(pawl, home, ["--model", "openai-compatible/m", "--base-url", url, "--session", "s", "hello"])
        working = called(pawl, home, ["work"]) - answering
    own = set(symbols.split())
    if not answering & own:
        sys.exit(f"{pawl} has no symbols; run this without an argument")
    (ROOT / "crates/cli/hot-code.txt").write_text("".join(f"{name}\n" for names in (answering, working) for name in sorted(names & own)))


if __name__ == "__main__":
    main()
