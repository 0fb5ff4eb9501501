-- JSON values that a call reads once, changes as Lua tables, and writes back once.
local Documents = {}
Documents.__index = Documents

function Documents.new(key_of)
  return setmetatable({ key_of = key_of, open = {}, stored = {} }, Documents)
end

function Documents:get(name)
  if self.stored[name] == nil then
    self.stored[name] = redis.call("GET", self.key_of(name))
    self.open[name] = self.stored[name] and cjson.decode(self.stored[name]) or nil
  end
  return self.open[name]
end

function Documents:put(name, document)
  self.stored[name], self.open[name] = self.stored[name] or false, document
  return document
end

function Documents:delete(name)
  if self.stored[name] then redis.call("DEL", self.key_of(name)) end
  self.stored[name], self.open[name] = false, nil
end

function Documents:save()
  for name, document in pairs(self.open) do
    local text = cjson.encode(document)
    if text ~= self.stored[name] then
      redis.call("SET", self.key_of(name), text)
      self.stored[name] = text
    end
  end
end

return Documents
