-- Classes of the objects that another thread finds by their id.
local classes = require 'torch._class'
local python = require 'torch._python'

local native, fail = python.engine.threads, python.fail

-- A number keeps nothing alive, so an object is held from its constructor until `free`.
local held = {}

local function retain(object)
   held[object] = (held[object] or 0) + 1
   return object
end

local function free(object)
   local count = held[object]
   held[object] = count and count > 1 and count - 1 or nil
end

-- Gives the class and its constructor, which takes an id or else what `new` takes. `is_id` tells which.
return function(name, new, is_id)
   local class = classes.register(name, python.engine.metatables[name])
   class.id, class.retain, class.free = native.id, retain, free
   function class:__tostring() return ('%s <%x>'):format(name, self:id()) end
   function class.new(...)
      if not is_id(...) then return retain(new(...)) end
      local found = native.find(...)
      if torch.typename(found) ~= name then fail('no %s has the id %s: was it freed?', name, tostring((...))) end
      return retain(found)
   end
   return class, class.__constructor
end
