-- The tds package: containers outside Lua's heap, which threads can share.
local classes = require 'torch._class'
local python = require 'torch._python'
local show = require 'tds._show'

local native, fail = python.engine.tds, python.fail
local get_item, set_item, vector_size = native.vector_get, native.vector_set, native.vector_size
local type = type

local tds = {}

-- Gives the class, and puts its constructor into `tds` under today's name and the older one.
local function define(name, old_name, blank, construct)
   local class = python.engine.metatables['tds.' .. name]
   class.__version, class.__factory = 0, blank
   classes.register('tds.' .. name, class)
   tds[name] = setmetatable({}, {
      __index = class,
      __newindex = class,
      __call = function(_, ...) return construct(...) end,
   })
   tds[old_name] = tds[name]
   return class
end

local function has_only_numbers(source)
   for key in pairs(source) do
      if type(key) ~= 'number' then return false end
   end
   return true
end

-- Copies a table's entries, with a new container for each table inside.
local function fill(container, source, ancestors)
   if ancestors[source] then fail('a table that contains itself cannot become a tds container') end
   ancestors[source] = true
   local function convert(value)
      if type(value) ~= 'table' then return value end
      return fill(has_only_numbers(value) and native.new_vector() or native.new_hash(), value, ancestors)
   end
   for key, value in pairs(source) do container[convert(key)] = convert(value) end
   ancestors[source] = nil
   return container
end

local Hash = define('Hash', 'hash', native.new_hash, function(source)
   if source ~= nil and type(source) ~= 'table' then fail('a table or nothing expected, not %s', type(source)) end
   return fill(native.new_hash(), source or {}, {})
end)

Hash.__index, Hash.__newindex, Hash.__len = native.hash_get, native.hash_set, native.hash_size
Hash.__tostring = show.hash

-- Visits the keys that it has now, unless they have gone by their turn.
function Hash:__pairs()
   local keys, position = native.hash_keys(self), 0
   local count = vector_size(keys)
   return function()
      while position < count do
         position = position + 1
         local key = get_item(keys, position)
         local value = self[key]
         if value ~= nil then return key, value end
      end
   end
end

-- Another thread may change the hash meanwhile, so the count is that of the keys. One that has gone is written as nil.
function Hash:__write(file)
   local keys = native.hash_keys(self)
   file:writeLong(#keys)
   for _, key in ipairs(keys) do
      file:writeObject(key)
      file:writeObject(self[key])
   end
end

function Hash:__read(file)
   for _ = 1, file:readLong() do
      local key = file:readObject()
      self[key] = file:readObject()
   end
end

-- The class's name in early files.
torch.metatype('tds_hash', {__factory = native.new_hash, __read = Hash.__read})

local Vec = define('Vec', 'vec', native.new_vector, function(...)
   local source = select('#', ...) == 1 and type((...)) == 'table' and (...) or {...}
   if not has_only_numbers(source) then fail('a tds.Vec takes a table whose keys are all numbers') end
   return fill(native.new_vector(), source, {})
end)

local vector_methods = require 'tds._vector'

function Vec:__index(key)
   if type(key) == 'number' then return get_item(self, key) end
   return vector_methods[key] or fail('a tds.Vec has no method %s, and its keys are numbers', tostring(key))
end

Vec.__newindex, Vec.__len, Vec.__tostring = set_item, vector_size, show.vector

function Vec:__ipairs()
   local index = 0
   return function()
      index = index + 1
      if index <= vector_size(self) then return index, get_item(self, index) end
   end
end
Vec.__pairs = Vec.__ipairs

function Vec:__write(file)
   local size = #self
   file:writeLong(size)
   for index = 1, size do file:writeObject(self[index]) end
end

function Vec:__read(file)
   for index = 1, file:readLong() do self[index] = file:readObject() end
end

local Counter = define('AtomicCounter', 'atomic_counter', native.new_counter, native.new_counter)

Counter.__index = {get = native.counter_get, set = native.counter_set, inc = native.counter_increment}

function Counter:__tostring() return 'tds.AtomicCounter=' .. self:get() end
function Counter:__write(file) file:writeLong(self:get()) end
function Counter:__read(file) self:set(file:readLong()) end

return tds
