-- The rarer layers, which are Python's. An instance is a plain table, and its methods run in Python on its fields.
local buffers = require 'nn._core.buffers'
local classes = require 'nn._core.classes'
local python = require 'torch._python'
local registry = require('torch._class').registry

local host = python.import('nn')
local run_method, copy_model = host.raw_functions()
local class_of, results, tag = python.engine.class_of, python.results, python.engine.tag

local binding = {tables = host.tables}

-- The functions that only call Python.
local is_bound = {}

-- What Python may do with a table.
local operations = {get = rawget, default_type = function() return class_of(torch.Tensor()) end}

function operations.set(t, key, value) rawset(t, key, value) end
function operations.next(t, key) return (next(t, key)) end
function operations.new(name) return name and torch.setmetatable({}, name) or {} end

function operations.class(t)
   local name = torch.typename(t)
   return name, name and t.__implementation, name and torch.isTypeOf(t, 'nn.Criterion')
end

-- The method if it is written in Lua, and whether by us.
function operations.override(object, name)
   local method = object[name]
   if type(method) ~= 'function' or is_bound[method] then return nil, false end
   return method, debug.getinfo(method, 'S').source:find('@[torch7rs]', 1, true) ~= nil
end

local function access(operation, ...) return operations[operation](...) end

-- A model that Python passes in arrives as new tables around the same tensors.
function binding.copy_model(model) return results(copy_model(access, model)) end

local function storages_in(value, found)
   if torch.type(value) == 'table' then
      for _, item in pairs(value) do storages_in(item, found) end
   elseif torch.isTensor(value) and value:storage() then
      found[value:storage()] = true
   end
   return found
end

local function meets(value, storages)
   for storage in pairs(storages_in(value, {})) do
      if storages[storage] then return true end
   end
   return false
end

-- The modules whose field of this name holds memory that is not theirs to refill.
local borrowers = {output = setmetatable({}, {__mode = 'k'}), gradInput = setmetatable({}, {__mode = 'k'})}

local function refilled(kept, result, on_device)
   if torch.isTensor(result) then
      if class_of(kept) ~= class_of(result) then return on_device and tag(result) or result end
      if kept:storage() then return kept:resize(result:size()):copy(result) end
      return kept:set(result)
   end
   if torch.type(result) ~= 'table' then return result end
   kept = torch.type(kept) == 'table' and kept or {}
   for key in pairs(kept) do
      if result[key] == nil then kept[key] = nil end
   end
   for key, item in pairs(result) do kept[key] = refilled(kept[key], item, on_device) end
   return kept
end

-- Python gives new memory, or else the caller's or a parameter's. Only the first is moved to the layer's old buffer,
-- and not in a recurrent layer, whose earlier results are still needed for the steps that they came from.
local function refilling(field, method, keeps_steps)
   return function(self, ...)
      local kept = rawget(self, field)
      local result = method(self, ...)
      if result == nil then return nil end
      local foreign = storages_in({...}, {})
      for key, value in pairs(self) do
         if key ~= field and torch.isTensor(value) then storages_in(value, foreign) end
      end
      local borrows, had_borrowed = meets(result, foreign), borrowers[field][self] or meets(kept, foreign)
      borrowers[field][self] = borrows or nil
      local on_device = torch.type(buffers.first((...))):find('Cuda') ~= nil
      local is_reusable = not (had_borrowed or keeps_steps)
      if not borrows then result = refilled(is_reusable and kept, result, on_device) end
      self[field] = result
      return result
   end
end

local REFILLED_BY = {updateOutput = 'output', updateGradInput = 'gradInput', backward = 'gradInput'}

-- A function that calls the method `name` of a Python class.
function binding.method(class_name, name, is_recurrent)
   local function method(...) return results(run_method(access, class_name, name, ...)) end
   if REFILLED_BY[name] then method = refilling(REFILLED_BY[name], method, is_recurrent) end
   is_bound[method] = true
   return method
end

function binding.define(name)
   local description = host.describe_class(name)
   if not description then return end
   local class, parent = classes.define(name, description.parent, description.version, description.is_recurrent)
   for lua_name, python_name in pairs(description.methods) do
      class[lua_name] = binding.method(name, python_name, description.is_recurrent)
   end
   if rawget(class, 'updateGradInput') and not rawget(class, 'backward') and parent.accGradParameters then
      function class:backward(...) return nn.Module.backward(self, ...) end -- A container's own would skip the class's.
      is_bound[class.backward] = true
   end
   if description.buffers[1] and not rawget(class, 'clearState') and parent.clearState then
      function class:clearState() return parent.clearState(buffers.release(self, unpack(description.buffers))) end
   end
   if description.derives_fields then
      function class:write(file)
         results(run_method(access, name, '_before_saving', self))
         parent.write(self, file)
      end
   end
   local convert = rawget(class, 'type')
   if convert then -- Python knows nothing of CUDA's classes.
      function class:type(to, ...) return (to and to:find('Cuda') and parent.type or convert)(self, to, ...) end
      is_bound[class.type] = true
   end
end

function binding.define_all()
   for _, name in ipairs(host.class_names()) do
      if not registry[name] then torch.getmetatable(name) end
   end
end

return binding
