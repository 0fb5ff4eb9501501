#!lua flags=allow-oom
-- Runs a finished group's failed and skipped members again. A `generation` acts only above the highest seen.
local script = require("core.script")
local tasks = require("core.tasks")
local groups = require("group.groups")
local members = require("group.members")
local progress = require("group.progress")

return script.once(function(request)
  local group = groups.get(request.group)
  if not group or group.state == "purging" then return { outcome = "missing" } end
  if request.generation and request.generation <= (group.retry_generation or 0) then return { outcome = "needless" } end
  if group.parent then return { outcome = "nested", root = group.root } end
  if group.state ~= "finished" then return { outcome = "unfinished" } end
  if group.abandoned then return { outcome = "abandoned" } end

  group.retry_generation = request.generation or group.retry_generation
  if groups.is_clean(group) then return { outcome = "needless" } end
  tasks.drop("purge", group.id)
  members.start(group)
  progress.advance()
  return { outcome = "retried", maintenance_due = tasks.next_due() ~= nil  }
end)
