-- The one routine through which every job that is not a plain success leaves a worker or a wait.
local call = require("core.call")
local errors = require("core.errors")
local jobs = require("core.jobs")
local requeue = require("queue.requeue")

local settle = {}

local FINAL = { succeeded = true, failed = true, skipped = true }
local SUCCEEDED = { kind = "succeeded" }

settle.SKIPPED = { kind = "skipped" }

local function send_back(job, outcome)
  local kind = outcome.kind
  if outcome.unknown_name then require("queue.unknown").add_name(job.queue, outcome.unknown_name) end
  if outcome.too_new then require("queue.unknown").add_too_new(job.queue) end
  if job.since == "" or kind == "delayed" then job.since = call.now_text end
  jobs.rewrite(job, outcome.headers or {})
  if job.headers.role then require("group.groups").get(job.group) end -- so that a check sees that it moved
  if kind == "parked" then
    require("limit.locks").park(job, outcome.lock)
  elseif kind ~= "delayed" then
    requeue.ready(job, true)
  elseif outcome.due or outcome.delay > 0 then
    requeue.delay(job, outcome.due or call.now + outcome.delay + 1)
  else
    requeue.ready(job)
  end
end

local function finish(job, kind, outcome)
  if job.headers.failed then jobs.rewrite(job, { failed = false, traceback = false }) end
  if outcome.amendment then require("group.chunks").amend(outcome.amendment) end
  if kind == "failed" then
    require("queue.failures").keep(job, outcome.failure, outcome.traceback)
  elseif job.headers.payload then
    redis.call("UNLINK", keys.payload(job.id))
  end
  if job.group ~= "" then require("group.members").ended(job, kind, outcome.failure) end
end

-- `outcome.kind` is one of FINAL, or delayed, parked, handed_back or unstarted.
function settle.job(job, outcome)
  local kind = outcome.kind
  if not FINAL[kind] and requeue.is_cancelled(job) then kind = "skipped" end
  if (job.headers.locks or job.headers.unique) and kind ~= "unstarted" then
    require("limit.locks").release(job, FINAL[kind])
  end
  if FINAL[kind] then finish(job, kind, outcome) else send_back(job, outcome) end
end

-- Settles an entry. After an error the job is kept as failed, so that it is not lost and stops no other.
function settle.entry(text, outcome_of, index)
  local job = jobs.parse(text)
  if errors.guard(function() settle.job(job, outcome_of and outcome_of(index, job) or SUCCEEDED) end) then return end
  errors.guard(function()
    local failures = require("queue.failures")
    local message = "A script failed while it settled this job. Run `towline check --repair`."
    failures.keep(job, failures.describe(job.id, "", job.queue, "ScriptError", message))
  end)
end

return settle
