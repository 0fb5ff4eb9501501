#!lua flags=allow-oom
-- Cancels a group. With `discard`, its resource is gone, so nothing of it is kept once it has finished.
-- Request: group, discard. Answer: missing, or chores_due.
local keys = require("keys")
local call = require("call")
local chores = require("chores")
local groups = require("groups")
local members = require("members")
local progress = require("progress")

return call.once(function(request)
  local group = groups.get(request.group)
  if not group then return { missing = true } end
  if group.state == "filling" then group.cancel_requested = true end
  members.halt(group, "Cancelled")
  if request.discard then
    group.owner, group.discarded = nil, true
    if group.state == "filling" or group.state == "finished" then chores.schedule("purge", group.id) end
    redis.call("HDEL", keys.owners, group.id)
  end
  progress.save()
  return { chores_due = chores.next_due() ~= nil }
end)
