#!/usr/bin/env python3
"""Writes crates/cli/hot-code.txt: the sections of code and constants that a run touches, which the linker then puts side by side.

Run it before a release. It builds pawl, unless it is given a release binary and lld's map of it, and needs valgrind.
"""
from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from bisect import bisect
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ET_EXEC = 2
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


def build() -> tuple[Path, Path]:
    folder = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
    # Given to rustc alone, as another profile would change every name.
    flag = f"-Clink-arg=-Wl,-Map={folder}/pawl.map"
    subprocess.run(["cargo", "rustc", "--release", "--locked", "-p", "pawl-cli", "--bin", "pawl", "--", flag], cwd=ROOT, check=True)
    return folder / "pawl", folder / "pawl.map"


def sections(link_map: Path) -> list[tuple[int, int, str]]:
    """The start, end and name of each section that holds one function or one constant, in order."""
    row = re.compile(r"^ *(\w+) +\w+ +(\w+) +\d+ +[^<\s].*:\((\.(?:text|rodata|data\.rel\.ro)\.[\w.$]+)\)$", re.MULTILINE)
    return sorted((int(at, 16), int(at, 16) + int(size, 16), name) for at, size, name in row.findall(link_map.read_text()))


def touched(pawl: Path, home: Path, arguments: list[str]) -> set[int]:
    trace = ["valgrind", f"--log-file={home}/trace", "--tool=lackey", "--basic-counts=no", "--trace-mem=yes"]
    subprocess.run([*trace, pawl, "run", *arguments], cwd=home / "work", stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                   env={"HOME": str(home), "PATH": os.environ["PATH"], "OPENAI_API_KEY": "not-a-real-key"}, check=True)
    with (home / "trace").open() as lines:
        return {int(line[3:].split(",")[0], 16) for line in set(lines) if line.startswith(("I ", " L"))}


def main() -> None:
    pawl, link_map = (Path(path).resolve() for path in sys.argv[1:] or build())
    if pawl.read_bytes()[16] != ET_EXEC:
        sys.exit(f"{pawl} has no fixed address; build it without PAWL_PIE")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "work").mkdir()
        (home / ".pawl").mkdir()
        (home / ".pawl/config.toml").write_text(f'[model]\nid = "openai-compatible/m"\nbase_url = "{url}"\n')
        addresses = touched(pawl, home, ["--session", "s", "work"])
        addresses |= touched(pawl, home, ["hello"])
        addresses |= touched(pawl, home, ["--model", "openai-compatible/m", "--base-url", url, "--session", "s", "hello"])
    known = sections(link_map)
    nearest = ((known[bisect(known, (address + 1,)) - 1], address) for address in addresses)
    names = {name for (start, end, name), address in nearest if start <= address < end}
    if len(names) < 1000:
        sys.exit(f"{link_map} is not lld's map of {pawl}")
    (ROOT / "crates/cli/hot-code.txt").write_text("".join(f"{name}\n" for name in sorted(names)))


if __name__ == "__main__":
    main()
