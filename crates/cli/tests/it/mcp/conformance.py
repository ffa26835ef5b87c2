"""The client that the MCP conformance suite starts: it sets up, logs in and calls a tool as a user of pawl would.

Arguments: pawl's path, and the server's address. HOME is an empty folder.
"""
import json
import os
import pty
import subprocess
import sys
import urllib.request

PAWL, URL = sys.argv[1:]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
MAX_LOGINS = 3


def pawl(*arguments):
    ran = subprocess.run([PAWL, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    print(arguments, ran.returncode, ran.stdout, ran.stderr, file=sys.stderr)
    return ran


def log_in():
    with subprocess.Popen([PAWL, "mcp", "login", "suite"], stderr=subprocess.PIPE, text=True) as login:
        for line in login.stderr or []:
            print(line, file=sys.stderr)
            if line.startswith("http"):
                # The suite's issuer consents at once, and redirects to pawl.
                urllib.request.urlopen(line.strip()).close()
    assert login.returncode == 0


def work():
    listed = pawl("mcp", "list", "suite", "--output", "json")
    tools = [offer["name"] for offer in json.loads(listed.stdout or "[]") if offer["kind"] == "tool"]
    if not tools:
        return listed
    arguments = {"a": 2, "b": 3} if tools[0].endswith("add_numbers") else {}
    if "elicitation" not in tools[0]:
        return pawl("tools", "call", tools[0], json.dumps(arguments))
    # A question of the legacy era needs the process that was asked, and so a terminal.
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(PAWL, [PAWL, "tools", "call", tools[0], "{}"])
    shown = b""
    while b"Your answer:" not in shown:
        shown += os.read(terminal, 4096)
    os.write(terminal, b"ok\n")
    return subprocess.CompletedProcess([], os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), "", "")


client = {"client_id": CONTEXT.get("client_id"), "client_secret": CONTEXT.get("client_secret", CONTEXT.get("private_key_pem"))}
if os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/basic-cimd":
    client["client_id"] = "https://conformance-test.local/client-metadata.json"
flags = [f"--{key.replace('_', '-')}={value}" for key, value in client.items() if value]
assert pawl("mcp", "add", *flags, "suite", URL).returncode == 0
with open(os.path.expanduser("~/.pawl/config.toml"), "a") as settings:
    settings.write('[security]\nallow = ["mcp__suite"]\n')
done = work()
for _ in range(MAX_LOGINS):
    if "pawl mcp login" in done.stdout + done.stderr:
        log_in()
        done = work()
sys.exit(done.returncode)
