local _, words = args.text:gsub("%S+", "")
return words
