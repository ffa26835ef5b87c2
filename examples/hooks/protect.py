"""Keeps the agent from editing lock files by hand."""
import json
import sys

LOCK_FILES: tuple[str, ...] = (".lock", "package-lock.json", "go.sum")

path: str = json.load(sys.stdin)["arguments"]["path"]
if path.endswith(LOCK_FILES):
    print(f"{path} is generated; run the package manager instead", file=sys.stderr)
    sys.exit(2)
