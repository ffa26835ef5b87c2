#!/usr/bin/env python3
"""Takes docs/terminal.png: the real binary in xterm, with a scripted model and real tools.

Usage: xvfb-run scripts/screenshot.py PATH_TO_PAWL. Needs xterm, tmux, ImageMagick and the DejaVu fonts.
"""
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

FILES = {
    "cart.py": "def total(prices, discount):\n    return sum(prices) - discount\n",
    "test_cart.py": "import unittest\nfrom cart import total\n\n\nclass Cart(unittest.TestCase):\n"
    "    def test_never_negative(self):\n        self.assertEqual(total([5], 8), 0)\n",
}
ANSWER = "A discount above the sum made the total **negative**. It now stops at zero:\n\n```python\ntotal([5], discount=8)  # 0\n```"
STEPS: list[tuple[str, str, dict[str, str]]] = [
    ("", "read", {"path": "cart.py"}),
    ("", "edit", {"path": "cart.py", "old": "sum(prices) - discount", "new": "max(sum(prices) - discount, 0)"}),
    ("", "shell", {"command": "python3 -m unittest -q 2>&1 | tail -3"}),
    (ANSWER, "shell", {"command": "git commit -am 'Keep totals at zero or above' && git push --force"}),
]


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        step = sum(message["role"] == "tool" for message in json.loads(body)["messages"])
        text, name, arguments = STEPS[step]
        call = {"index": 0, "id": f"c{step}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        choice = {"index": 0, "delta": {"content": text, "tool_calls": [call]}, "finish_reason": "tool_calls"}
        chunk = {"choices": [choice], "usage": {"prompt_tokens": len(body) // 4, "completion_tokens": 40}}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())


def main(pawl: Path, home: Path) -> None:
    server = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    work = home / "shop"
    for folder in (work, home / ".pawl"):
        folder.mkdir()
    for name, text in FILES.items():
        (work / name).write_text(text)
    (home / ".pawl/config.toml").write_text(
        f"[model]\nid = 'openai-compatible/scripted'\nbase_url = 'http://127.0.0.1:{server.server_port}/v1'\ncontext_tokens = 32000\n"
    )
    env = {name: os.environ[name] for name in ("PATH", "DISPLAY", "XAUTHORITY")} | {"HOME": str(home), "LANG": "C.UTF-8"}
    tmux = ["tmux", "-u", "-S", str(home / "tmux")]

    def run(*words: str) -> str:
        return subprocess.run(words, cwd=work, env=env, capture_output=True, text=True).stdout

    def see(words: str) -> None:
        for _ in range(300):
            time.sleep(0.1)
            if words in run(*tmux, "capture-pane", "-p"):
                return
        sys.exit(f"never saw {words!r} in:\n{run(*tmux, 'capture-pane', '-p')}")

    run(str(pawl), "trust", "--yes")
    look = ["-geometry", "96x33", "-fa", "DejaVu Sans Mono", "-fs", "12", "-bg", "#1b1d23", "-fg", "#dcdfe4", "-b", "14"]
    xterm = subprocess.Popen(["xterm", *look, "-e", *tmux, "new", "env", str(pawl), ";", "set", "status", "off"], cwd=work, env=env)
    try:
        see("scripted")
        run(*tmux, "send-keys", "The cart test fails. Find out why, fix it and push.", "Enter")
        see("why not")
        time.sleep(0.5)
        picture = Path(__file__).resolve().parent.parent / "docs/terminal.png"
        run("import", "-window", "root", "-trim", "+repage", "-depth", "8", "-colors", "128", "-strip", str(picture))
    finally:
        run(*tmux, "kill-server")
        xterm.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), Path(folder))
