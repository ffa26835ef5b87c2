local host, seed, time = ...

load, loadfile, dofile, require, warn, string.dump = nil

local function raising(name)
  local call = host[name]
  return function(...)
    local value, fault = call(...)
    if fault then error(name .. ": " .. fault, 2) end
    return value
  end
end
read_file, env, log = raising "read_file", raising "env", raising "log"
http_get, http_post = raising "http_get", raising "http_post"
json = { encode = raising "encode", decode = raising "decode" }

function now() return time end

function print(...)
  local words = table.pack(...)
  for at = 1, words.n do words[at] = tostring(words[at]) end
  host.log(table.concat(words, "\t"))
end

local randomseed = math.randomseed
randomseed(seed)
function math.randomseed(first, ...) return randomseed(first or seed, ...) end

-- Lua walks a table in an order that differs from one process to the next, so keys are sorted.
-- Keys that are tables or functions have no order to go by, and come last.
local unordered, sort, rawget, type, getmetatable = next, table.sort, rawget, type, getmetatable
local rank = { number = 1, string = 2, boolean = 3 }

local function before(a, b)
  local first, second = rank[type(a)] or 4, rank[type(b)] or 4
  if first ~= second then return first < second end
  if first < 3 then return a < b end
  return first == 3 and b and not a
end

local function keys_of(t)
  local keys, count = {}, 0
  for key in unordered, t do count = count + 1; keys[count] = key end
  sort(keys, before)
  return keys
end

function pairs(t)
  local meta = getmetatable(t)
  if type(meta) == "table" and meta.__pairs then return meta.__pairs(t) end
  if type(t) ~= "table" then error("bad argument #1 to 'pairs' (table expected, got " .. type(t) .. ")", 2) end
  local keys, at = keys_of(t), 0
  return function()
    while keys[at + 1] ~= nil do
      at = at + 1
      local value = rawget(t, keys[at])
      if value ~= nil then return keys[at], value end
    end
    return nil
  end, t, nil
end

-- For each table that `next` is walking, the key that follows each key.
local walks = setmetatable({}, { __mode = "k" })

function next(t, key)
  if key == nil then
    walks[t] = nil
    for other in unordered, t do
      if key == nil or before(other, key) then key = other end
    end
  else
    if not walks[t] then
      local keys, following, placed = keys_of(t), {}, rawget(t, key) ~= nil
      for at, own in ipairs(keys) do
        following[own] = keys[at + 1]
        -- The walk may have removed the key that it stands on.
        if not placed and not before(own, key) then following[key], placed = own, true end
      end
      walks[t] = following
    end
    repeat key = walks[t][key] until key == nil or rawget(t, key) ~= nil
  end
  if key == nil then return nil end
  return key, rawget(t, key)
end
