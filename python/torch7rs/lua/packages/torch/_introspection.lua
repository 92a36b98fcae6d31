-- Asking what an object is, and which class has a name.
local c = require 'torch._c'
local classes = require 'torch._class'
local ffi = require 'ffi'
local python = require 'torch._python'

local fail, registry, torch = python.fail, classes.registry, package.loaded.torch
local address, class_of, identity = python.engine.c.address, python.engine.class_of, python.engine.identity
local getmetatable, raw_metatable, rawget, type = getmetatable, debug.getmetatable, rawget, type

local ctype_names = {}

local function typename(value)
   if type(value) == 'cdata' then return ctype_names[tonumber(ffi.typeof(value))] end
   local class = raw_metatable(value)
   return class and registry[class]
end

-- Where Torch7's C functions had nothing to say they returned no value, which print shows differently from nil.
local function value_or_nothing(value)
   if value ~= nil then return value end
end

function torch.typename(value) return value_or_nothing(typename(value)) end
function torch.type(value) return typename(value) or type(value) end
function torch.getmetatable(name) return value_or_nothing(classes.find(name)) end

c.helpers.typename = typename

local function class_field(name, key)
   local class = classes.find(name)
   return class and rawget(class, key)
end

function torch.factory(name) return class_field(name, '__factory') end
function torch.getconstructortable(name) return value_or_nothing(class_field(name, '__constructor')) end

function torch.version(object)
   local class = type(object) == 'cdata' and registry[typename(object)] or raw_metatable(object)
   if class then return rawget(class, '__version') end
end

function torch.setmetatable(object, name)
   if type(object) ~= 'table' then fail('torch.setmetatable needs a table, not %s', type(object)) end
   debug.setmetatable(object, classes.get(name))
   return object
end

-- Names a metatable, or an FFI type, that was not made by torch.class.
function torch.metatype(name, class, ctype)
   if type(name) ~= 'string' or type(class) ~= 'table' then fail('torch.metatype needs a name and a table') end
   if registry[name] ~= nil and not classes.find(name) then fail('the name %s is taken', name) end
   registry[name], registry[class] = class, name
   if ctype then ctype_names[tonumber(ffi.typeof(ctype))] = name end
end

function torch.isTypeOf(object, spec)
   if type(spec) ~= 'string' then
      local class = getmetatable(spec)
      spec = type(class) == 'table' and class.__typename
      if type(spec) ~= 'string' then fail('the type must be a name, a pattern or a constructor') end
   end
   local class = getmetatable(object)
   while type(class) == 'table' do
      local name = rawget(class, '__typename')
      local match = name and name:match(spec)
      -- A spec that matches as plain text has to be the whole name.
      if match and (match ~= spec or match == name) then return true end
      local parent = getmetatable(class)
      class = not rawequal(parent, class) and parent
   end
   return false
end

local function kind_test(pattern)
   local answers = setmetatable({}, {__index = function(known, name)
      known[name] = name:find(pattern) ~= nil
      return known[name]
   end})
   return function(value) return answers[typename(value) or ''] end
end

torch.isTensor = kind_test('torch.*Tensor')
torch.isStorage = kind_test('torch.*Storage')

function torch.isequal(a, b)
   if type(a) == 'userdata' and type(b) == 'userdata' then return torch.pointer(a) == torch.pointer(b) end
   return type(a) == 'table' and rawequal(a, b)
end

function torch.pointer(value)
   local kind = type(value)
   if kind == 'nil' or kind == 'boolean' or kind == 'number' then
      fail('Torch object, table, thread, cdata or function expected, not %s', kind)
   end
   return address(value) or c.held_address(value) or class_of(value) and identity(value)
      or tonumber(('%p'):format(value)) or 0
end

function torch.pushudata(pointer, name)
   local adopt = rawget(classes.get(name), '__pushudata') or c.push
   return adopt(c.to_address(pointer), name)
end

local class_ids = {}

function torch.typename2id(name)
   if not classes.find(name) then return nil end
   class_ids[name] = class_ids[name] or newproxy()
   return class_ids[name]
end

function torch.id(object)
   local name = typename(object)
   return name and torch.typename2id(name)
end

-- A new userdata starts with its maker's environment, which it must not share.
local has_own_environment = setmetatable({}, {__mode = 'k'})

local function check_has_environment(object)
   if type(object) ~= 'function' and type(object) ~= 'userdata' then
      fail('function or userdata expected, not %s', type(object))
   end
end

function torch.setenv(object, environment)
   check_has_environment(object)
   if type(environment) ~= 'table' then fail('an environment must be a table, not %s', type(environment)) end
   debug.setfenv(object, environment)
   has_own_environment[object] = true
end

function torch.getenv(object)
   check_has_environment(object)
   if type(object) == 'userdata' and not has_own_environment[object] then torch.setenv(object, {}) end
   return debug.getfenv(object)
end
