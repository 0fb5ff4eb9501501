-- The jobs that a worker holds.
local call = require("core.call")
local entry = require("core.entry")
local queues = require("queue.queues")

local claims = {}

local changes = {} -- by queue. A call that settles one job and claims one changes no counter.
claims.changes = changes

function claims.count(queue, change) changes[queue] = (changes[queue] or 0) + change end

function claims.save_counts()
  for name, change in pairs(changes) do
    queues.count(name, "claimed", change)
    if call.now - (queues.open(name).worked_at or 0) > 250 then queues.edit(name).worked_at = call.now end
    changes[name] = nil
  end
end

-- Settles those of `ids` that the worker still holds: each with `outcome_of(index, job)`, or as succeeded.
function claims.settle(worker, ids, outcome_of)
  local key, settled = keys.claims(worker), {}
  for first = 1, #ids, 1000 do
    local last = math.min(first + 999, #ids)
    local texts = redis.call("HMGET", key, unpack(ids, first, last))
    for offset = 1, #texts do
      local since, id, group, queue, headers, body_at = entry.split(texts[offset] or "")
      if id and not settled[id] then
        settled[id], changes[queue] = true, (changes[queue] or 0) - 1
        -- A plain job that has succeeded leaves nothing else to do.
        if outcome_of or group ~= "" or call.reports or headers ~= "" and require("queue.settle").minds(headers) then
          local job = require("core.jobs").from_parts(texts[offset], since, id, group, queue, headers, body_at)
          require("queue.settle").claim(job, outcome_of, first + offset - 1)
        end
      end
    end
    redis.call("HDEL", key, unpack(ids, first, last))
  end
end

return claims
