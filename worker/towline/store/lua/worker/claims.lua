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
    local texts, to_settle, like, like_headers = redis.call("HMGET", key, unpack(ids, first, last)), {}, nil, nil
    for offset = 1, #texts do
      local since, id, group, queue, headers, body_at = entry.split(texts[offset] or "")
      if id and not settled[id] then
        settled[id], changes[queue] = true, (changes[queue] or 0) - 1
        -- A plain job that has succeeded leaves nothing else to do, and a plain member only needs counting.
        local is_plain = not (outcome_of or call.reports or headers ~= "" and require("queue.settle").minds(headers))
        if is_plain and like and like.group == group and like.queue == queue and like_headers == headers then
          like.ids[#like.ids + 1] = id
        elseif not is_plain or group ~= "" then
          local job = require("core.jobs").from_parts(texts[offset], since, id, group, queue, headers, body_at)
          to_settle[#to_settle + 1], job.index = job, first + offset - 1
          if is_plain then like, like_headers, job.ids = job, headers, { id } end
        end
      end
    end
    for _, job in ipairs(to_settle) do require("queue.settle").claim(job, outcome_of) end
    redis.call("HDEL", key, unpack(ids, first, last))
  end
end

return claims
