#!lua flags=allow-oom
-- Attaches the ids and the records of jobs that have ended for a waiter. They come again until it has `seen` them.
local call = require("core.call")
local Budget = require("core.budget")
local lists = require("core.lists")
local script = require("core.script")

return script.write(function(request)
  local key, budget = keys.results(request.waiter), Budget.new()
  lists.send("SREM", key, request.seen or {})
  redis.call("DEL", keys.wake_waiter(request.waiter))
  local ids = redis.call("SRANDMEMBER", key, constants.BUDGET)
  call.attachments = {}
  for index, id in ipairs(ids) do
    if budget:spent() then break end
    call.attachments[index] = { id, redis.call("HGET", keys.ended, id) or "" }
    budget:spend_on(call.attachments[index][2])
  end
  return { has_more = #call.attachments < #ids or #ids == constants.BUDGET }
end)
