-- The one routine through which every job that is not a plain success leaves a worker or a wait.
local call = require("core.call")
local errors = require("core.errors")
local jobs = require("core.jobs")
local queues = require("queue.queues")
local requeue = require("queue.requeue")

local settle = {}

local FINAL = { succeeded = true, failed = true, skipped = true }
local SUCCEEDED = { kind = "succeeded" }
local MINDED = { '"feeds"', '"role"', '"limits"', '"unique"', '"payload"', '"keep"', '"schedule"', '"locks"' } -- the last is of format 1

local minded = {}

settle.SKIPPED = { kind = "skipped" }

local function send_back(job, outcome)
  local kind = outcome.kind
  if outcome.unknown_name then require("queue.unknown").add_name(job.queue, outcome.unknown_name) end
  if outcome.too_new then require("queue.unknown").add_too_new(job.queue) end
  if job.since == "" or kind == "delayed" then job.since = call.now_text end
  local changes = outcome.headers or {}
  if kind ~= "unstarted" then changes.parked = false end -- or it would keep going ahead of the line
  jobs.rewrite(job, changes)
  if job.headers.role then require("group.groups").get(job.group) end -- so that a check sees that it moved
  if kind == "parked" then
    require("limit.waiting").park(job, outcome.limit)
  elseif kind ~= "delayed" then
    requeue.ready(job, true)
  elseif outcome.due then
    requeue.delay(job, outcome.due)
  else
    requeue.again(job, outcome.delay)
  end
end

local function finish(job, kind, outcome)
  if job.headers.failed then jobs.rewrite(job, { failed = false, traceback = false }) end
  if outcome.amendment then require("group.chunks").amend(outcome.amendment) end
  if kind == "failed" then
    require("queue.failures").keep(job, outcome.failure, outcome.traceback)
  elseif job.headers.payload then
    require("queue.payloads").drop(job)
  end
  if job.headers.keep or call.reports and call.reports[job.id] then
    require("job.records").close(job, kind == "skipped" and job.headers.cancelled and "cancelled" or kind, outcome.failure)
  elseif kind == "skipped" and job.headers.cancelled and job.is_claimed then
    require("job.recent").add_cancel(job)
  end
  if job.headers.schedule then require("schedule.schedules").job_ended(job, kind, outcome.failure) end
  if job.group ~= "" then require("group.members").ended(job, kind, outcome.failure) end
end

-- For a job that was enqueued by name, and so could not be debounced by its producer.
local function debounce_late(job, outcome)
  local debounce = require("queue.debounce")
  local merge = debounce.find(debounce.settings(jobs.rewrite(job, outcome.headers)))
  if merge.waiting and merge.last_call > job.id then return finish(job, "skipped", outcome) end
  if merge.waiting and job.headers.keep then require("job.records").close(job, "skipped") end -- the other's id lives on
  debounce.put(job, merge)
  debounce.flush()
end

-- `outcome.kind` is one of FINAL, or delayed, debounced, parked, handed_back or unstarted.
function settle.job(job, outcome)
  local kind, headers = outcome.kind, job.headers
  if not FINAL[kind] and (headers.cancelled or requeue.is_cancelled(job)) then kind = "skipped" end
  if headers.limits or headers.unique then require("limit.limits").release(job, FINAL[kind]) end
  if kind == "failed" or kind == "delayed" or kind == "parked" then queues.note_growth(job.queue) end
  if FINAL[kind] then return finish(job, kind, outcome) end
  if kind == "debounced" then return debounce_late(job, outcome) end
  send_back(job, outcome)
end

-- Whether a job with these headers, as text, needs more than counting once it has succeeded.
function settle.minds(headers)
  if minded[headers] == nil then
    minded[headers] = false
    for _, name in ipairs(MINDED) do minded[headers] = minded[headers] or string.find(headers, name, 1, true) ~= nil end
  end
  return minded[headers]
end

-- Settles a claim. After an error the job is kept as failed, so that it is not lost and stops no other.
function settle.claim(job, outcome_of)
  job.is_claimed = true
  if errors.guard(function() settle.job(job, outcome_of and outcome_of(job.index, job) or SUCCEEDED) end) then return end
  errors.guard(function()
    local failures = require("queue.failures")
    local message = "A script failed while it settled this job. Run `towline check --repair`."
    failures.remove_if_failed(job.id)
    failures.keep(job, failures.describe(job.id, "", job.queue, "ScriptError", message))
  end)
end

return settle
