#!lua flags=no-writes
-- Attaches a page of a list, a hash or a sorted set, with each entry cut before its arguments. A list is read
-- from its tail, so that claims, which take from its head, make the pages skip nothing.
local call = require("core.call")
local Budget = require("core.budget")
local entry = require("core.entry")
local script = require("core.script")

local LONGEST_OTHER = 1000

local budget = Budget.new()

local function attach(text)
  local body_at = select(6, entry.split(text))
  table.insert(call.attachments, string.sub(text, 1, body_at or LONGEST_OTHER))
  budget:spend_on(text)
end

local function read_list(key, offset)
  repeat
    local page = redis.call("LRANGE", key, -offset - constants.PAGE, -offset - 1)
    for index = #page, 1, -1 do attach(page[index]) end
    offset = offset + #page
    if #page < constants.PAGE or offset >= redis.call("LLEN", key) then return "0" end
  until budget:spent()
  return tostring(offset)
end

local function scan(key, is_hash, cursor)
  repeat
    local page = redis.call(is_hash and "HSCAN" or "ZSCAN", key, cursor, "COUNT", constants.PAGE)
    for index = is_hash and 2 or 1, #page[2], 2 do attach(page[2][index]) end
    cursor = page[1]
  until cursor == "0" or budget:spent()
  return cursor
end

return script.read(function(request)
  call.attachments = {}
  if request.kind ~= "list" then return { cursor = scan(request.key, request.kind == "hash", request.cursor) } end
  local tail = redis.sha1hex(redis.call("LINDEX", request.key, -1) or "")
  return { cursor = read_list(request.key, tonumber(request.cursor)), tail = tail }
end)
