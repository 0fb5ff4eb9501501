#!lua
-- Enqueues jobs from rows of the SQL table, each once, and as many as their queues have room for.
-- Request: permit. Blob: entries, whose ids are their rows'.
-- Answer: late, or no_room (ids, with spaces between).
local call = require("call")
local jobs = require("jobs")
local queues = require("queues")
local intake = require("intake")
local markers = require("markers")

return call.write(function(request)
  if markers.is_late(request.permit) then return cjson.encode({ late = true }) end
  local new_jobs, moved, no_room, room = {}, {}, {}, {}
  for _, line in ipairs(call.split("\n")) do
    local job = jobs.parse(call.now .. line)
    if not markers.has(job.id) then
      room[job.queue] = room[job.queue] or queues.room(job.queue)
      table.insert(room[job.queue] > 0 and moved or no_room, job.id)
      if room[job.queue] > 0 and not intake.holder_before(job) then
        new_jobs[#new_jobs + 1], room[job.queue] = job, room[job.queue] - 1
      end
    end
  end
  intake.write(new_jobs)
  markers.set(moved, request.permit)
  queues.save()
  return cjson.encode({ no_room = table.concat(no_room, " ") })
end)
