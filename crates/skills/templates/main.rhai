// `args` holds the arguments. The last value is the result.
"got " + args.text
