# The call arrives as JSON on standard input. Exit code 2 blocks it, with standard error as the reason.
if grep -Eq '"path": ?"[^"]*\.lock"'; then
    echo "Lock files are written by the package manager; run that instead." >&2
    exit 2
fi
