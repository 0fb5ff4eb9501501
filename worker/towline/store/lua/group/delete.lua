#!lua flags=allow-oom
-- Deletes a finished outermost group that belongs to no resource. Its failed jobs stay, as jobs of their own.
local Budget = require("core.budget")
local script = require("core.script")
local tasks = require("core.tasks")
local groups = require("group.groups")
local retention = require("group.retention")

return script.once(function(request)
  local group = groups.peek(request.group)
  if not group or group.state == "purging" then return { outcome = "missing" } end
  if group.parent then return { outcome = "nested", root = group.root } end
  if group.owner then return { outcome = "owned" } end
  if group.state ~= "finished" then return { outcome = "unfinished" } end
  tasks.drop("purge", group.id)
  retention.purge(groups.get(group.id), Budget.new())
  return { outcome = "deleted", maintenance_due = tasks.next_due() ~= nil }
end)
