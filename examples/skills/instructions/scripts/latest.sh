# Prints the first section of CHANGELOG.md.
awk '/^## / { sections++ } sections == 1' CHANGELOG.md
