#!lua flags=no-writes
-- A queue's longest lines, and the fairness keys that have the most jobs waiting among a sample.
local call = require("core.call")
local jobs = require("core.jobs")
local script = require("core.script")
local limits = require("limit.limits")
local lines = require("limit.lines")

local SAMPLED = 1000

local function describe(queue, name, length)
  local found, state = { waiting = tonumber(length) }, lines.state(name)
  local head = jobs.parse(redis.call("ZRANGE", keys.line(queue, name), 0, 0)[1] or "")
  for _, limit in ipairs(head and limits.parse(head.headers.limits or "") or {}) do
    if limit.name == name then
      local opens_at = limit.kind.closed_until(limit, head)
      found.letter, found.running, found.capacity, found.per = limit.letter, state.held, state.capacity or limit.amount, limit.per
      found.opens_in = opens_at ~= math.huge and (opens_at or call.now) - call.now or nil
    end
  end
  return found
end

local function fair_keys(queue)
  local fields, found = redis.call("HRANDFIELD", keys.turn_counts(queue), SAMPLED, "WITHVALUES"), {}
  -- The key with the most jobs has the last turn, and a sample could miss it.
  local last = jobs.parse(redis.call("ZRANGE", keys.turns(queue), -1, -1)[1] or "")
  if last and last.headers.fair_key then
    fields[#fields + 1] = "\t" .. (last.headers.priority or 0) .. "\t" .. last.headers.fair_key
    fields[#fields + 1] = redis.call("HGET", keys.turn_counts(queue), fields[#fields]) or "[0,0]"
  end
  for index = 1, #fields, 2 do
    if string.find(fields[index], "^\t.*\t=") then found[fields[index]] = cjson.decode(fields[index + 1])[2] end
  end
  return found
end

return script.read(function(request)
  local longest, found = redis.call("ZREVRANGE", keys.lines(request.queue), 0, request.most - 1, "WITHSCORES"), {}
  for index = 1, #longest, 2 do found[longest[index]] = describe(request.queue, longest[index], longest[index + 1]) end
  return { lines = found, fair_keys = fair_keys(request.queue) }
end)
