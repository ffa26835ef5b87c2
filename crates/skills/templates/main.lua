-- `args` holds the arguments. What is returned is the result.
return "got " .. args.text
