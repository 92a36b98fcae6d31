-- Makes Lua classes of the Python layers. An instance is a plain table, and its methods run in Python on its fields.
local python = require 'torch._python'
local layers = python.import('nn')
local run_method, copy_model = layers.raw_functions()
local results = python.results

local binding = {layers = layers, packages = {nn = {}, cudnn = {}, nngraph = {}}}

-- The functions that only call Python, as opposed to those that a script wrote.
local is_bound = {}
binding.is_bound = is_bound

local operations = {get = rawget, default_type = torch.getdefaulttensortype}

function operations.set(t, key, value) rawset(t, key, value) end
function operations.next(t, key) return (next(t, key)) end
function operations.new(name) return name and torch.setmetatable({}, name) or {} end

function operations.class(t)
   local name = torch.typename(t)
   return name, name and debug.getmetatable(t).__implementation
end

function operations.override(object, name)
   local method = object[name]
   return type(method) == 'function' and not is_bound[method] and method or nil
end

local function access(operation, ...)
   return operations[operation](...)
end

-- A function that calls the method `name` of a Python class.
function binding.method(class_name, name)
   local function method(...) return results(run_method(access, class_name, name, ...)) end
   is_bound[method] = true
   return method
end

-- Scripts bring their own versions of classes that Torch7's nn lacked, such as nn.InstanceNormalization. Theirs win.
local replaceable, newmetatable = {}, torch.newmetatable

function torch.newmetatable(name, ...)
   if replaceable[name] then replaceable[name], debug.getregistry()[name] = nil, nil end
   return newmetatable(name, ...)
end

function binding.class(name, parent, holder)
   local class = torch.class(name, parent, holder or binding.packages[name:match('^[^.]+')] or {})
   replaceable[name] = true
   return class
end

local described, defined = layers.classes(), {}

local function define(name)
   if name == nil or defined[name] then return end
   defined[name] = true
   local description = described[name]
   define(description.parent)
   local class = binding.class(name, description.parent)
   class.__implementation, class.__version = name, description.version
   for lua_name, python_name in pairs(description.methods) do
      class[lua_name] = binding.method(name, python_name)
   end
end

for name in pairs(described) do define(name) end

-- Saved models hold objects of these classes, which need no methods.
local INERT = 'graph.Graph graph.Node graph.Edge nn.DataParallelTable.Basic nn.DataParallelTable.Threads'
for name in INERT:gmatch('%S+') do
   if not defined[name] then binding.class(name, nil, {}) end
end

-- A model that Python passes in arrives as new tables around the same tensors.
function python.adapters.nn(model)
   return results(copy_model(access, model))
end

return binding
