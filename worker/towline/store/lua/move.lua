#!lua
-- Enqueues jobs from rows of the SQL table, each once, and as many as their queues have room for.
-- Request: permit. Blob: entries, whose ids are their rows'.
-- Answer: late, or no_room (ids) and newly_full (queues that nobody has warned of), with spaces between.
local call = require("call")
local jobs = require("jobs")
local queues = require("queues")
local intake = require("intake")
local markers = require("markers")

local function newly_full(refused)
  local names = {}
  for name in pairs(refused) do
    local refusal = queues.refusal({ [name] = 1 })
    if refusal and refusal.first then names[#names + 1] = name end
  end
  return table.concat(names, " ")
end

return call.write(function(request)
  if markers.is_late(request.permit) then return cjson.encode({ late = true }) end
  local new_jobs, moved, no_room, room, refused = {}, {}, {}, {}, {}
  for _, line in ipairs(call.split("\n")) do
    local job = jobs.parse(call.now .. line)
    if not markers.has(job.id) then
      room[job.queue] = room[job.queue] or queues.room(job.queue)
      if room[job.queue] <= 0 then
        no_room[#no_room + 1], refused[job.queue] = job.id, true
      else
        moved[#moved + 1] = job.id
        if not intake.holder_before(job) then new_jobs[#new_jobs + 1], room[job.queue] = job, room[job.queue] - 1 end
      end
    end
  end
  intake.write(new_jobs)
  markers.set(moved, request.permit)
  local answer = { no_room = table.concat(no_room, " "), newly_full = newly_full(refused) }
  queues.save()
  return cjson.encode(answer)
end)
