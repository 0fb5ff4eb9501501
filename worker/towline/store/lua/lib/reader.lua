-- Reads a list from its head and removes nothing until `commit`. A script does not roll back, so a job
-- must be in its new place before it leaves the old.
local lists = require("lists")

local Reader = {}
Reader.__index = Reader

function Reader.new(key) return setmetatable({ key = key, read = 0, page = {}, index = 0 }, Reader) end

function Reader:next(wanted)
  if self.index == #self.page then
    self.page = redis.call("LRANGE", self.key, self.read, self.read + math.min(wanted, lists.PAGE) - 1)
    self.index = 0
    if #self.page == 0 then return nil end
  end
  self.index, self.read = self.index + 1, self.read + 1
  return self.page[self.index]
end

-- Leaves `rest` in place of the item just read. Nothing may be read after it.
function Reader:leave(rest)
  self.read, self.rest = self.read - 1, rest
end

function Reader:commit()
  if self.read > 0 then redis.call("LTRIM", self.key, self.read, -1) end
  if self.rest then redis.call("LSET", self.key, 0, self.rest) end
end

return Reader
