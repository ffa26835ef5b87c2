# The arguments arrive as JSON on standard input. What is printed is the result.
printf 'got '
cat
