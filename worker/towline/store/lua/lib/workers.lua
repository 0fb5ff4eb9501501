-- Workers, and what becomes of a dead one's claims. A worker id stands for one life of one job process.
local keys = require("keys")
local call = require("call")
local settle = require("settle")

local workers = {}

function workers.is_known(worker) return redis.call("ZSCORE", keys.workers, worker) ~= false end

local function youngest_first(a, b) return a > b end

-- Hands every claim back and forgets the worker. `fate_of(id)` is "crashed", "timed_out", or nil for a job
-- that is not to blame. `stacks` says where those that timed out had hung.
function workers.retire(worker, fate_of, stacks)
  local ids = redis.call("HKEYS", keys.claims(worker))
  table.sort(ids, youngest_first) -- each goes in front of the last
  settle.claims(worker, ids, function(_, job)
    local fate = fate_of(job.id)
    if fate == "timed_out" and job.notes.failed then -- it was the failure hooks that ran out of time
      local traceback = job.notes.traceback and cjson.decode(job.notes.traceback)
      return { kind = "failed", failure = job.notes.failed, traceback = traceback }
    end
    return {
      kind = "handed_back",
      notes = {
        crashes = fate == "crashed" and (job.notes.crashes or 0) + 1 or nil,
        verdict = fate == "timed_out" and "Timeout" or nil,
        stack = stacks[job.id],
      },
    }
  end)
  redis.call("DEL", keys.worker(worker), keys.exchange(worker))
  redis.call("ZREM", keys.workers, worker)
  if redis.call("EXISTS", keys.workers) == 0 then redis.call("DEL", keys.pulse) end
end

-- Retires one worker that has been silent for too long, counting only the time since `heard_since`.
function workers.reap_one(heard_since)
  for _, worker in ipairs(redis.call("ZRANGEBYSCORE", keys.workers, "-inf", call.now, "LIMIT", 0, 100)) do
    if call.now - heard_since >= cjson.decode(redis.call("GET", keys.worker(worker))).retry_after then
      return workers.retire(worker, function() return "crashed" end, {})
    end
  end
end

return workers
