-- luaT's class system. A class is the metatable of its instances, and its own metatable is its parent.
local python = require 'torch._python'

local fail, torch = python.fail, package.loaded.torch
local getmetatable, rawequal, rawget, rawset, select, setmetatable, type =
   debug.getmetatable, rawequal, rawget, rawset, select, setmetatable, type

-- Name to class and class to name. Scripts that reload a class remove it from here, as they did in Torch7.
local registry = debug.getregistry()
local classes = {registry = registry}

local function check(value, kind, what)
   if type(value) ~= kind then fail('%s must be a %s, not %s', what, kind, type(value)) end
end

local function registered(name)
   check(name, 'string', 'a class name')
   local class = registry[name]
   if class and registry[class] == name then return class end
end

-- nn sets classes.supply, to define most of its classes only when they are asked for.
local function find(name)
   if not registered(name) and classes.supply then classes.supply(name) end
   return registered(name)
end
classes.find = find

function classes.get(name)
   return find(name) or fail('unknown Torch class <%s>', name)
end

local function pack(...) return select('#', ...), ... end

-- The last result of __index__ says whether it handled the key.
local function handled_or_inherited(class, key, count, value, ...)
   if count > 0 and select(count, value, ...) then
      if count > 1 then return value end
      return nil
   end
   return class[key]
end

local defaults = {__version = 1}

-- A subclass also arrives here as `self`. The handlers are for instances only.
function defaults.__index(self, key)
   local class = getmetatable(self)
   local handler = not registry[self] and class.__index__
   if handler then return handled_or_inherited(class, key, pack(handler(self, key))) end
   return class[key]
end

function defaults.__newindex(self, key, value)
   local class = getmetatable(self)
   local handler = not registry[self] and class.__newindex__
   if handler and handler(self, key, value) then return end
   if type(self) ~= 'table' then fail('cannot set the field %s of a %s', tostring(key), registry[class]) end
   rawset(self, key, value)
end
classes.index, classes.newindex = defaults.__index, defaults.__newindex

local function handler_of(value, name)
   local class = getmetatable(value)
   return class and class[name]
end

local BINARY = {
   add = 'addition', sub = 'subtraction', mul = 'multiplication', div = 'division', mod = 'modulo', pow = 'power',
   concat = 'concatenation', lt = 'less-than', le = 'less-or-equal',
}
for operator, description in pairs(BINARY) do
   local name = '__' .. operator .. '__'
   defaults['__' .. operator] = function(a, b)
      local handler = handler_of(a, name) or handler_of(b, name)
      if not handler then fail('both %s and %s have no %s operator', torch.type(a), torch.type(b), description) end
      return handler(a, b)
   end
end

for operator, description in pairs{call = 'call', unm = 'negation', len = 'length'} do
   local name = '__' .. operator .. '__'
   defaults['__' .. operator] = function(self, ...)
      local handler = handler_of(self, name) or fail('%s has no %s operator', torch.type(self), description)
      return handler(self, ...)
   end
end

function defaults.__eq(a, b)
   return (handler_of(a, '__eq__') or rawequal)(a, b)
end

function defaults.__tostring(self)
   return (handler_of(self, '__tostring__') or torch.type)(self)
end

-- The table that scripts call to build an instance. It also reads and writes the class's methods.
local function constructor_table(class, name)
   local meta = {__index = class, __metatable = class}
   function meta.__newindex(_, key, value) rawset(class, key, value) end
   function meta.__call(_, ...)
      local new = meta.__new or rawget(class, 'new') or fail('%s has no constructor', name)
      return new(...)
   end
   return setmetatable({}, meta)
end

-- Makes `class` the class of this name, keeping the metamethods that it has.
function classes.register(name, class)
   if registry[name] ~= nil then fail('the name %s is taken', name) end
   for key, value in pairs(defaults) do
      if class[key] == nil then class[key] = value end
   end
   class.__typename, class.__constructor = name, constructor_table(class, name)
   registry[name], registry[class] = class, name
   return class
end

local function package_of(name)
   local module = _G
   for part in name:gmatch('([^.]*)%.') do
      module = module[part]
      if type(module) ~= 'table' then
         fail('while creating the class %s: %s is an invalid module name', name, name:match('(.*)%.'))
      end
   end
   return module
end

local function assign_once(name, holder, key, value, what)
   if value == nil then return end
   check(value, 'function', 'the ' .. what)
   if rawget(holder, key) then fail('%s has been already assigned a %s', name, what) end
   rawset(holder, key, value)
end

function torch.newmetatable(name, parent_name, constructor, destructor, factory, module)
   local class = registered(name)
   module = module or package_of(name)
   check(module, 'table', 'the module')
   local parent = parent_name and (find(parent_name) or fail('invalid parent class name %s', parent_name))
   class = class or classes.register(name, {})
   if parent then
      if getmetatable(class) then fail('class %s has been already assigned a parent class', name) end
      local ancestor = parent
      while ancestor do
         if rawequal(ancestor, class) then fail('class %s cannot inherit from itself', name) end
         ancestor = getmetatable(ancestor)
      end
      setmetatable(class, parent)
   end
   assign_once(name, class, '__gc', destructor, 'destructor')
   assign_once(name, class, '__factory', factory, 'factory')
   assign_once(name, getmetatable(class.__constructor), '__new', constructor, 'constructor')
   if constructor then rawset(class, 'new', constructor) end
   module[name:match('[^.]*$')] = class.__constructor
   return class
end

function torch.class(name, parent_name, module)
   if type(parent_name) == 'table' and module == nil then parent_name, module = nil, parent_name end
   local class
   local function factory() return setmetatable({}, class) end
   local function constructor(...)
      local self = setmetatable({}, class)
      if self.__init then self:__init(...) end
      return self
   end
   class = torch.newmetatable(name, parent_name, constructor, nil, factory, module)
   return class, parent_name and find(parent_name)
end

-- One of the engine's classes, whose metatable exists already.
function classes.builtin(name, parent_name, constructor, factory)
   classes.register(name, python.engine.metatables[name])
   return torch.newmetatable(name, parent_name, constructor, nil, factory)
end

-- A class whose instances are userdata, and a function that gives a blank one. They keep state in torch.getenv.
function classes.userdata_class(name)
   local prototype = newproxy(true)
   classes.register(name, getmetatable(prototype))
   return torch.newmetatable(name), function() return newproxy(prototype) end
end

return classes
