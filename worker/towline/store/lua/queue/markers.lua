-- Which rows of the SQL table have been moved here. A marker stays until its row is deleted, and then for as
-- long as a permit lasts, since a frozen mover may still hold the row and an earlier permit.
local call = require("core.call")
local lists = require("core.lists")

local markers = {}

markers.PERMIT_LASTS = 30000

function markers.is_late(permit) return call.now > permit.deadline end

function markers.has(id)
  return redis.call("HEXISTS", keys.moving, id) == 1 or redis.call("ZSCORE", keys.moved, id) ~= false
end

function markers.set(ids, permit)
  local fields = {}
  for index, id in ipairs(ids) do
    fields[2 * index - 1], fields[2 * index] = id, permit.source
  end
  lists.send("HSET", keys.moving, fields)
end

function markers.release(ids)
  local scored, expiry = {}, call.now + markers.PERMIT_LASTS + 1
  for index, id in ipairs(ids) do
    scored[2 * index - 1], scored[2 * index] = expiry, id
  end
  lists.send("ZADD", keys.moved, scored)
  lists.send("HDEL", keys.moving, ids)
  lists.send("ZREM", keys.moved, redis.call("ZRANGEBYSCORE", keys.moved, "-inf", call.now, "LIMIT", 0, 2 * #ids))
  redis.call("PEXPIRE", keys.moved, markers.PERMIT_LASTS + 1)
end

return markers
