#!lua flags=no-writes
-- Request: id; or queue, offset and count, for a page of its failed jobs, newest first.
-- Reply: for each, its record, when it failed, and its traceback.
local keys = require("keys")
local call = require("call")
local Budget = require("budget")
local failures = require("failures")

local function row(queue, id)
  return {
    redis.call("HGET", keys.failures, id),
    redis.call("ZSCORE", keys.failed(queue), id),
    redis.call("HGET", keys.tracebacks, id),
  }
end

return call.read(function(request)
  if request.id then
    local job = failures.find(request.id)
    return { job and row(job.queue, job.id) }
  end
  local page, budget = {}, Budget.new()
  local ids = redis.call("ZREVRANGE", keys.failed(request.queue), request.offset, request.offset + request.count - 1)
  for index, id in ipairs(ids) do
    if budget:spent() then break end
    page[index] = row(request.queue, id)
    budget:spend_on(page[index][1])
  end
  return page
end)
