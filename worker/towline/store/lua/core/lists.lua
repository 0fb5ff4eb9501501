-- Commands over many values.
local lists = {}

-- Calls `command key values...` and returns the last reply. It goes in chunks, as `unpack` fails near 8,000.
function lists.send(command, key, values)
  local reply
  for first = 1, #values, 1000 do
    reply = redis.call(command, key, unpack(values, first, math.min(first + 999, #values)))
  end
  return reply
end

-- Visits a list's items from its head for as long as `wanted()` is above 0, and removes none. If `visit`
-- returns a text, the walk ends and that text is to stay in the item's place.
-- Returns how many items were used up, that text, and whether the walk reached the end.
function lists.walk(key, wanted, visit)
  local used = 0
  while wanted() > 0 do
    local size = math.min(wanted() + 1, constants.PAGE)
    local page = redis.call("LRANGE", key, used, used + size - 1)
    for index = 1, #page do
      if wanted() <= 0 then return used end
      local rest = visit(page[index])
      if rest then return used, rest end
      used = used + 1
    end
    if #page < size then return used, nil, true end
  end
  return used
end

-- Removes what a walk has used. Call it once each job is in its new place, so that an error loses none.
function lists.trim(key, used, rest)
  if used > 0 then redis.call("LTRIM", key, used, "-1") end
  if rest then redis.call("LSET", key, "0", rest) end
end

return lists
