-- JSON values that a call reads once, changes as Lua tables, and writes back once. Fields that this release
-- does not know stay as they are. `revision` counts the writes, so that a check can tell what has changed.
local documents = {}

local loaded, edited = {}, {}

function documents.get(kind, key)
  local document = loaded[key]
  if document == nil then
    local text = redis.call("GET", key)
    document = text and cjson.decode(text)
    if document and not document.revision then require("core.format1").upgrade(kind, document) end
    loaded[key] = document
  end
  return document or nil
end

-- Has the document saved at the end of the call.
function documents.put(key, document)
  if document then loaded[key], edited[key] = document, document end
  return document
end

function documents.delete(key)
  redis.call("DEL", key)
  loaded[key], edited[key] = false, nil
end

function documents.save()
  for key, document in pairs(edited) do
    document.revision = (document.revision or 0) + 1
    redis.call("SET", key, cjson.encode(document))
  end
end

return documents
