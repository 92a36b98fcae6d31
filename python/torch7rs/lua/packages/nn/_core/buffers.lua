-- The tensors and tables that layers keep and refill.
local python = require 'torch._python'

local class_of, fail, methods = python.engine.class_of, python.fail, python.engine.tensor_methods
local add, copy, resize_as, zero = methods.add, methods.copy, methods.resizeAs, methods.zero
local getmetatable, pairs, rawget, type = getmetatable, pairs, rawget, type

local buffers = {}

-- The tensor in a field, or a new one there if that is not of the same class as `like`.
local function tensor(holder, key, like)
   local found = rawget(holder, key)
   if type(like) == 'userdata' and getmetatable(found) == getmetatable(like) then return found end
   if not class_of(like) then fail('expected a tensor, not a %s', torch.type(like)) end
   found = like.new()
   holder[key] = found
   return found
end
buffers.tensor = tensor

-- The same for a plain table. With `length`, it loses the items beyond that.
local function list(holder, key, length)
   local found = rawget(holder, key)
   if type(found) ~= 'table' then
      found = {}
      holder[key] = found
   end
   for i = #found, (length or #found) + 1, -1 do found[i] = nil end
   return found
end
buffers.list = list

-- The same for the positions of things in `like`.
function buffers.indices(holder, key, like)
   local name = torch.type(like):find('Cuda') and 'CudaLongTensor' or 'LongTensor'
   if torch.type(holder[key]) ~= 'torch.' .. name then holder[key] = torch[name]() end
   return holder[key]
end

-- Makes a function that gives a field the form of `source`, a tensor or nested tables of them, and fills its tensors.
local function mirroring(fill)
   local function mirror(holder, key, source)
      if type(source) == 'userdata' then return fill(resize_as(tensor(holder, key, source), source), source) end
      if type(source) ~= 'table' then
         holder[key] = nil
         return nil
      end
      local target = list(holder, key)
      for item_key in pairs(target) do
         if source[item_key] == nil then target[item_key] = nil end
      end
      for item_key, item in pairs(source) do mirror(target, item_key, item) end
      return target
   end
   return mirror
end

buffers.copy = mirroring(copy)
buffers.zeros = mirroring(function(target) return zero(target) end)

-- Adds a tensor, or nested tables of them, to a field.
function buffers.add(holder, key, term)
   local total = holder[key]
   if total == nil then return buffers.copy(holder, key, term) end
   if type(term) ~= 'table' then return add(total, term) end
   for item_key, item in pairs(term) do buffers.add(total, item_key, item) end
   return total
end

-- Puts new, empty things in fields whose present ones belong to someone else.
function buffers.release(holder, ...)
   for _, key in ipairs{...} do
      local value = holder[key]
      holder[key] = torch.isTensor(value) and value.new() or torch.type(value) == 'table' and {} or nil
   end
   return holder
end

-- The first tensor in nested tables.
function buffers.first(value)
   if type(value) ~= 'table' then return torch.isTensor(value) and value or nil end
   for _, item in ipairs(value) do
      local found = buffers.first(item)
      if found then return found end
   end
end

return buffers
