#!lua flags=allow-oom
-- Cancels a group. With `discard`, its resource is gone, so nothing of it is kept once it has finished.
local script = require("core.script")
local tasks = require("core.tasks")
local groups = require("group.groups")
local members = require("group.members")
local progress = require("group.progress")

return script.once(function(request)
  local group = groups.get(request.group)
  if not group then return { outcome = "missing" } end
  if group.state == "filling" then group.cancel_requested = true end
  members.halt(group, "Cancelled")
  if request.discard then
    group.owner, group.discarded = nil, true
    if group.state == "filling" or group.state == "finished" then tasks.schedule("purge", group.id) end
    redis.call("HDEL", keys.owners, group.id)
  end
  progress.advance()
  return { outcome = "cancelled", maintenance_due = tasks.next_due() ~= nil  }
end)
