#!lua flags=allow-oom
-- Changes what a worker shows of its running jobs: when each started, and its progress.
local hashes = require("core.hashes")
local script = require("core.script")

return script.write(function(request)
  if not redis.call("ZSCORE", keys.workers, request.worker) then return {} end
  for id, details in pairs(request.details) do hashes.put(keys.progress(request.worker), id, details) end
  return {}
end)
