-- The subscripts that the engine's fast paths leave: tables, masks, LongStorages, numeric strings, assigned tensors.
local classes = require 'torch._class'
local memory = require 'torch._tensor.memory'
local python = require 'torch._python'

local engine, fail = python.engine, python.fail
local class_of, methods = engine.class_of, engine.tensor_methods
local dimensions, narrow, select_slice, size = methods.dim, methods.narrow, methods.select, methods.size
local rawget, tonumber, type = rawget, tonumber, type

local function refuse(x, _, value)
   fail('cannot assign a %s to an element of a %s', class_of(value) or type(value), class_of(x) or type(x))
end

local get = engine.get

local function set(x, index, value)
   return engine.set(x, index, type(value) == 'number' and value or refuse(x, index, value))
end

local function position(index, length, dim)
   local whole = index < 0 and math.ceil(index) + length + 1 or math.floor(index)
   if not (whole >= 1 and whole <= length) then
      fail('index %s is out of range for dimension %d of size %d', index, dim, length)
   end
   return whole
end

-- The view that a table selects; or, if it selects one element, a vector and the position in it.
local function locate(x, key)
   local count, dim, view = dimensions(x), 1, x
   if #key > count then fail('too many indices: %d for a tensor of %d dimensions', #key, count) end
   for nth = 1, count do
      local part = rawget(key, nth)
      if type(part) == 'table' then
         local first, last = rawget(part, 1), rawget(part, 2)
         if first ~= nil or last ~= nil then
            local length = size(view, dim)
            first = tonumber(first or 1)
            last = tonumber(last or first)
            if not (first and last) then fail('the range for dimension %d must hold numbers', nth) end
            first, last = position(first, length, nth), position(last, length, nth)
            if last < first then fail('the range for dimension %d ends before it starts', nth) end
            view = narrow(view, dim, first, last - first + 1)
         end
         dim = dim + 1
      elseif part == nil then
         break
      else
         local index = tonumber(part)
            or fail('subscript %d must be a number or a table, not %s', nth, class_of(part) or type(part))
         if nth == count and dim == 1 then return view, index end
         view = select_slice(view, dim, index)
      end
   end
   return rawequal(view, x) and memory.private_view(x) or view
end

local function coordinates(x, storage)
   local key = memory.to_table(storage)
   if #key ~= dimensions(x) then fail('%d indices do not fit a tensor of %d dimensions', #key, dimensions(x)) end
   return key
end

local function assign(view, value)
   if class_of(value) then return methods.copy(view, value) end
   methods.fill(view, tonumber(value) or refuse(view, nil, value))
end

local tensor, storage = {}, {}

function tensor.__index__(x, key)
   local kind = class_of(key)
   if kind == 'torch.ByteTensor' then return methods.maskedSelect(x, key), true end
   if kind == 'torch.LongStorage' then key = coordinates(x, key) end
   if type(key) == 'table' then
      local view, index = locate(x, key)
      return index and get(view, index) or view, true
   end
   local index = tonumber(key)
   if index then return get(x, index), true end
   return false
end

function tensor.__newindex__(x, key, value)
   local kind, index = class_of(key), tonumber(key)
   if kind == 'torch.LongStorage' then key = coordinates(x, key) end
   if kind == 'torch.ByteTensor' then
      (class_of(value) and methods.maskedCopy or methods.maskedFill)(x, key, value)
   elseif type(key) == 'table' then
      x, index = locate(x, key)
      if index then set(x, index, tonumber(value) or value) else assign(x, value) end
   elseif index then
      assign(narrow(x, 1, position(index, size(x, 1), 1), 1), value)
   else
      return false
   end
   return true
end

function storage.__index__(x, key)
   local index = tonumber(key)
   if index then return get(x, index), true end
   return false
end

function storage.__newindex__(x, key, value)
   local index = tonumber(key)
   if index then set(x, index, tonumber(value) or value) end
   return index ~= nil
end

-- Methods and numbered elements skip luaT's general way, unless a script has put its own handler in the class.
local function install(class, own_index, own_newindex)
   local store = engine.set
   class.__index__, class.__newindex__ = own_index, own_newindex
   function class.__index(x, key)
      if class.__index__ == own_index then
         local member = class[key]
         if member ~= nil then return member end
         if type(key) == 'number' then return get(x, key) end
      end
      return classes.index(x, key)
   end
   function class.__newindex(x, key, value)
      if class.__newindex__ == own_newindex and type(key) == 'number' and type(value) == 'number' then
         return store(x, key, value)
      end
      return classes.newindex(x, key, value)
   end
end

return {
   install = install,
   install_on_tensor = function(class) install(class, tensor.__index__, tensor.__newindex__) end,
   install_on_storage = function(class) install(class, storage.__index__, storage.__newindex__) end,
}
