local open, done, heading = {}, 0, "(no heading)"

for line in read_file(args.path):gmatch("[^\r\n]+") do
  heading = line:match("^#+%s+(.+)") or heading
  local mark, item = line:match("^%s*[-*] %[(.)%] (.+)")
  if mark == " " then
    open[heading] = open[heading] or {}
    table.insert(open[heading], item)
  elseif mark then
    done = done + 1
  end
end

log(("%d items are done"):format(done))
-- A table reaches the model as JSON.
return { open = open, done = done }
