-- The engine's functions as torch.NAME, with a default tensor type that belongs to this state alone.
local classes = require 'torch._class'
local python = require 'torch._python'

local engine, fail, torch = python.engine, python.fail, package.loaded.torch
local class_of, functions = engine.class_of, engine.functions

for name, engine_function in pairs(functions) do
   if torch[name] == nil then torch[name] = engine_function end
end

-- Options such as `-threads 0` end up here, and OpenMP took them for one thread.
function torch.setnumthreads(count)
   functions.setnumthreads(tonumber(count) and math.max(count, 1) or count)
end

local default_type

function torch.getdefaulttensortype() return default_type end

function torch.setdefaulttensortype(name)
   if type(name) ~= 'string' or not (engine.constructors[name] and name:find('Tensor$')) then
      fail('<%s> is not the name of a tensor type, such as torch.FloatTensor', tostring(name))
   end
   default_type = name
   torch.Tensor = torch.getconstructortable(name)
   torch.Storage = torch.getconstructortable((name:gsub('Tensor$', 'Storage')))
end

torch.setdefaulttensortype('torch.DoubleTensor')

local CREATORS = 'arange empty eye full linspace logspace ones rand randn randperm range zeros'

for name in CREATORS:gmatch('%a+') do
   local create = functions[name]
   torch[name] = function(...)
      local arguments, count = {...}, select('#', ...)
      while count > 0 and arguments[count] == nil do count = count - 1 end
      local last = arguments[count]
      local names_a_type = type(last) == 'string' and not tonumber(last)
      if names_a_type or (class_of(arguments[1]) or ''):find('Tensor') then return create(...) end
      arguments[count + 1] = default_type
      return create(unpack(arguments, 1, count + 1))
   end
end

function torch.multinomialAliasSetup(probabilities, state)
   state = type(state) == 'table' and state or {}
   state[1], state[2] = functions.multinomialAliasSetup(probabilities)
   return state
end

local new_generator = engine.constructors['torch.Generator']
local Generator = classes.builtin('torch.Generator', nil, new_generator, function() return new_generator() end)
for name, method in pairs(engine.generator_methods) do Generator[name] = method end
Generator.__pushudata = require('torch._tensor.structs').adopter('torch.Generator')
torch._gen = engine.c.default_generator()
