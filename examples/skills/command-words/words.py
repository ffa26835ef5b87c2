"""Reads {"path": ...} on standard input, and prints the file's commonest words."""
import collections
import json
import re
import sys

arguments = json.load(sys.stdin)
try:
    with open(arguments["path"], encoding="utf-8", errors="replace") as file:
        words = collections.Counter(re.findall(r"\w+", file.read().lower()))
except OSError as error:
    sys.exit(str(error))

print(f"{sum(words.values())} words")
for word, count in words.most_common(arguments.get("top", 5)):
    print(count, word)
