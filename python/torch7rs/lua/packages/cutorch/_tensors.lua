-- The CUDA classes. Each is a copy of a host class, for the tensors or storages that carry the engine's tag.
local classes = require 'torch._class'
local operands = require 'cutorch._operands'
local python = require 'torch._python'
local subscripts = require 'torch._tensor.subscripts'

local engine, fail = python.engine, python.fail
local tag = engine.tag

local ELEMENTS = {'Byte', 'Char', 'Short', 'Int', 'Long', 'Float', 'Double', 'Half'}

-- The host class for each of ours, by name.
local hosts = {}

local function cuda_name(element, family) return 'torch.Cuda' .. (element == 'Float' and '' or element) .. family end

local function define(element, family)
   local name, host_name = cuda_name(element, family), 'torch.' .. element .. family
   local host, class = torch.getmetatable(host_name), {}
   for key, value in pairs(host) do class[key] = value end
   class.new, class.__factory = nil, nil
   classes.register(name, class)
   local function new(...) return tag(host.new(...)) end
   torch.newmetatable(name, nil, new, nil, function() return new() end)
   subscripts.install(class, host.__index__, host.__newindex__)
   rawset(host, '__cuda', class)
   hosts[name] = host_name

   function class.getDevice() return 1 end
   function class:__tostring__() return (engine.text(self):gsub(host_name .. ' ', name .. ' ')) end
   host.copyAsync, class.copyAsync = host.copy, host.copy
   return class, host
end

-- A conversion to or from a CUDA class always copies.
local function converted(x, name)
   if name == 'torch.CudaHalfTensor' then return x:type('torch.CudaTensor') end
   local constructor = torch.getconstructortable(name) or fail('%s is no tensor type', name)
   return constructor():resize(x:size()):copy(x)
end

local function add_conversions(class, host)
   local host_type = host.type

   function host:type(name) return hosts[name] and converted(self, name) or host_type(self, name) end

   function class:type(name)
      if not name then return torch.type(self) end
      return name == torch.type(self) and self or converted(self, name)
   end

   for _, either in ipairs{class, host} do
      function either:typeAs(other) return self:type(other:type()) end
      for _, element in ipairs(ELEMENTS) do
         local name = cuda_name(element, 'Tensor')
         either['cuda' .. (element == 'Float' and '' or element)] = function(self) return self:type(name) end
      end
   end
   for _, element in ipairs(ELEMENTS) do
      class[element:lower()] = function(self) return converted(self, 'torch.' .. element .. 'Tensor') end
   end
end

local generator = torch.Generator()

local function draw_on_device(class, host)
   for name in ('bernoulli cauchy exponential geometric logNormal normal random uniform'):gmatch('%a+') do
      local draw = host[name]
      class[name] = function(self, ...) return draw(self, generator, ...) end
   end
end

for _, element in ipairs(ELEMENTS) do
   local class, host = define(element, 'Tensor')
   add_conversions(class, host)
   operands.accept_in(class)
   operands.accept_as_subscripts(class)
   draw_on_device(class, host)

   function class:storage()
      local storage = host.storage(self)
      return storage and tag(storage)
   end

   define(element, 'Storage').type = function(self) return torch.type(self) end
end
operands.accept_in(torch)

-- There is no arithmetic in half precision, so a script that asks for it gets single. Only files give the half classes.
torch.CudaHalfTensor, torch.CudaHalfStorage = torch.CudaTensor, torch.CudaStorage

-- With a CUDA type as the default, the engine makes its host twin, and we tag that.
local set_default, get_default, default = torch.setdefaulttensortype, torch.getdefaulttensortype, nil

function torch.getdefaulttensortype() return default or get_default() end

function torch.setdefaulttensortype(name)
   set_default(hosts[name] or name)
   default = hosts[name] and name
   if default then torch.Tensor, torch.Storage = torch[name:sub(7)], torch[name:sub(7):gsub('Tensor', 'Storage')] end
end

for name in ('eye linspace logspace ones rand randn randperm range zeros'):gmatch('%a+') do
   local create = torch[name]
   torch[name] = function(...)
      local result = create(...)
      return default and not rawequal(result, (...)) and tag(result) or result
   end
end

return {generator = generator}
