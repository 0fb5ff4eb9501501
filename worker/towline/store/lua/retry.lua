#!lua flags=allow-oom
-- Runs a finished group's failed and skipped members again.
-- Request: group, generation (acts only above the highest seen).
-- Answer: missing, refused (nested, unfinished or abandoned), or retried and chores_due.
local call = require("call")
local chores = require("chores")
local groups = require("groups")
local progress = require("progress")

return call.once(function(request)
  local group = groups.get(request.group)
  if not group or group.state == "purging" then return { missing = true } end
  if request.generation and request.generation <= (group.retry_generation or 0) then return {} end
  if group.parent then return { refused = "nested", root = group.root } end
  if group.state ~= "finished" then return { refused = "unfinished" } end
  if group.abandoned then return { refused = "abandoned" } end

  group.retry_generation = request.generation or group.retry_generation
  local retried = not groups.is_clean(group)
  if retried then
    chores.drop("purge", group.id)
    progress.start(group)
  end
  progress.save()
  return { retried = retried, chores_due = chores.next_due() ~= nil }
end)
