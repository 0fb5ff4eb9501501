-- The one routine through which every claim ends.
local keys = require("keys")
local call = require("call")
local lists = require("lists")
local jobs = require("jobs")
local queues = require("queues")
local groups = require("groups")
local failures = require("failures")
local members = require("members")
local places = require("places")

local settle = {}

local FINAL = { succeeded = true, failed = true, skipped = true }

settle.SUCCEEDED = { kind = "succeeded" }
settle.SKIPPED = { kind = "skipped" }

local function is_cancelled(job)
  local group = places.group_of(job)
  return group and groups.is_halted(group)
end

local function send_back(job, outcome)
  local kind, notes = outcome.kind, outcome.notes or {}
  if notes.unknown_since then queues.note_unknown(job.queue, outcome.job) end
  if job.since == "" or kind == "deferred" then job.since = call.now end
  jobs.rewrite(job, notes)
  if kind == "parked" then
    require("locks").park(job, outcome.lock)
  elseif kind ~= "deferred" then
    places.at_front(job)
  elseif outcome.due or outcome.delay > 0 then
    places.delay(job, outcome.due or call.now + outcome.delay + 1)
  else
    places.at_back(job)
  end
end

local function amend(amendment)
  local chain = groups.get(amendment.chain)
  if chain and chain.state == "running" then require("rows").write(amendment.rows, amendment.lines) end
end

-- `outcome.kind` is one of FINAL, or deferred, parked, handed_back or unstarted.
function settle.job(job, outcome)
  local kind = outcome.kind
  if not FINAL[kind] and is_cancelled(job) then kind = "skipped" end
  if (job.notes.locks or job.notes.unique) and kind ~= "unstarted" then require("locks").release(job, FINAL[kind]) end
  if not FINAL[kind] then return send_back(job, outcome) end

  if job.notes.failed then jobs.rewrite(job, { failed = false, traceback = false }) end
  if outcome.amendment then amend(outcome.amendment) end
  if kind == "failed" then failures.keep(job, outcome.failure, outcome.traceback) end
  if job.group ~= "" then members.ended(job, kind, outcome.failure) end
end

-- Settles those of `ids` that the worker still holds, each with `outcome_of(index, job)`.
function settle.claims(worker, ids, outcome_of)
  if #ids == 0 then return end
  local key, ended = keys.claims(worker), {}
  for first = 1, #ids, 1000 do
    local entries = redis.call("HMGET", key, unpack(ids, first, math.min(first + 999, #ids)))
    for offset = 1, #entries do
      local job = entries[offset] and jobs.parse(entries[offset])
      if job and not ended[job.id] then
        ended[job.id] = true
        local queue = queues.get(job.queue)
        queue.claimed, queue.worked_at = queue.claimed - 1, call.now
        settle.job(job, outcome_of(first + offset - 1, job))
      end
    end
  end
  lists.send("HDEL", key, ids)
end

return settle
