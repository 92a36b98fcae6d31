-- nn.Module and nn.Criterion. Their methods reach each other through the object, so that scripts can patch any of them.
local define = require('nn._core.classes').define
local fail = require('torch._python').fail

local Module, Criterion = define('nn.Module'), define('nn.Criterion')

local function nothing() end

function Module:__init()
   self.output, self.gradInput = torch.Tensor(), torch.Tensor()
   self._type = self.output:type()
end

function Criterion:__init() self.output, self.gradInput = 0, torch.Tensor() end

function Module:updateOutput() return self.output end
function Module:updateGradInput() return self.gradInput end
Module.accGradParameters, Module.reset = nothing, nothing
Criterion.updateOutput, Criterion.updateGradInput = nothing, nothing

function Module:forward(input)
   if type(self) ~= 'table' then
      fail("forward needs its module first, not a %s: call it with ':'", torch.type(self))
   end
   return self:updateOutput(input)
end

function Module:backward(input, gradOutput, scale)
   self:updateGradInput(input, gradOutput)
   self:accGradParameters(input, gradOutput, scale or 1)
   return self.gradInput
end

function Module:__call__(input, gradOutput)
   self:forward(input)
   if not gradOutput then return self.output end
   self:backward(input, gradOutput)
   return self.output, self.gradInput
end

function Criterion:forward(input, target) return self:updateOutput(input, target) end
function Criterion:backward(input, target) return self:updateGradInput(input, target) end

function Criterion:__call__(input, target)
   self.output = self:forward(input, target)
   self.gradInput = self:backward(input, target)
   return self.output, self.gradInput
end

-- Parameters

function Module:parameters()
   local weight, bias = self.weight, self.bias
   if weight and bias then return {weight, bias}, {self.gradWeight, self.gradBias} end
   if weight then return {weight}, {self.gradWeight} end
   if bias then return {bias}, {self.gradBias} end
end

Module.flatten, Module._flattenTensorBuffer = require 'nn._core.flatten', {}

function Module:getParameters()
   local parameters, gradients = self:parameters()
   local flat, flat_gradient = Module.flatten(parameters), Module.flatten(gradients)
   if flat:nElement() ~= flat_gradient:nElement() then
      fail('check that you are sharing parameters and gradParameters')
   end
   for i, parameter in ipairs(parameters or {}) do
      if parameter:storageOffset() ~= gradients[i]:storageOffset() then fail('misaligned parameter at %d', i) end
   end
   return flat, flat_gradient
end

function Module:zeroGradParameters()
   local _, gradients = self:parameters()
   for i = 1, gradients and #gradients or 0 do gradients[i]:zero() end
end

function Module:updateParameters(rate)
   local parameters, gradients = self:parameters()
   for i = 1, parameters and #parameters or 0 do parameters[i]:add(-rate, gradients[i]) end
end

function Module:backwardUpdate(input, gradOutput, rate)
   self:updateGradInput(input, gradOutput)
   self:accUpdateGradParameters(input, gradOutput, rate)
   return self.gradInput
end

function Module:accUpdateGradParameters(...)
   if self.shared then self:sharedAccUpdateGradParameters(...) else self:defaultAccUpdateGradParameters(...) end
end

-- Accumulates the negated gradient straight into the parameters.
function Module:defaultAccUpdateGradParameters(input, gradOutput, rate)
   local gradWeight, gradBias = self.gradWeight, self.gradBias
   self.gradWeight, self.gradBias = self.weight, self.bias
   local ok, problem = pcall(self.accGradParameters, self, input, gradOutput, -rate)
   self.gradWeight, self.gradBias = gradWeight, gradBias
   if not ok then error(problem, 0) end
end

function Module:sharedAccUpdateGradParameters(input, gradOutput, rate)
   if not self:parameters() then return end
   self:zeroGradParameters()
   self:accGradParameters(input, gradOutput, 1)
   self:updateParameters(rate)
end

function Module:share(other, ...)
   for _, name in ipairs{...} do
      if self[name] ~= nil then
         self[name]:set(other[name])
         self.shared, other.shared = true, true
      end
   end
   return self
end

-- State

for method, train in pairs{training = true, evaluate = false} do
   Module[method] = function(self)
      self.train = train
      return self
   end
end

function Module:clearState() return nn.utils.clear(self, 'output', 'gradInput') end

local function convert_fields(self, name, cache)
   cache = cache or {}
   for key, value in pairs(self) do self[key] = nn.utils.recursiveType(value, name, cache) end
   return self
end

function Module:type(name, cache)
   if not name then return self._type end
   convert_fields(self, name, cache)._type = name
   return self
end

function Criterion:type(name, cache)
   return convert_fields(self, name or fail('Criterion: must provide a type to convert to'), cache)
end

local CONVERSIONS =
   {float = 'Float', double = 'Double', cuda = 'Cuda', cudaDouble = 'CudaDouble', cudaHalf = 'CudaHalf'}

for method, element in pairs(CONVERSIONS) do
   Module[method] = function(self, ...) return self:type('torch.' .. element .. 'Tensor', ...) end
   Criterion[method] = Module[method]
end

-- Copies and files

-- These two are for a script's `parent.read(self, file)`. They are callable tables because the codec calls only
-- functions, and handles plain fields better by itself: without recursion, however deep the model.
local function callable(method)
   return setmetatable({}, {__call = function(_, ...) return method(...) end})
end

Module.read = callable(function(self, file)
   local fields = file:readObject()
   if type(fields) ~= 'table' then fail('cannot load a %s from a %s', torch.type(self), torch.type(fields)) end
   for key, value in pairs(fields) do rawset(self, key, value) end
end)

Module.write = callable(function(self, file)
   local fields = {}
   for key, value in pairs(self) do fields[key] = value end
   file:writeObject(fields)
end)

local function deep_copy(object)
   local file = torch.MemoryFile('rw'):binary()
   file:writeObject(object)
   file:seek(1)
   local copy = file:readObject()
   file:close()
   return copy
end
Criterion.clone = deep_copy

-- The tensors to be shared are set aside meanwhile, since a network may be cloned for every step of a sequence.
function Module:clone(...)
   if select('#', ...) == 0 then return deep_copy(self) end
   local aside = {}
   for _, module in ipairs(self:listModules()) do
      for _, name in ipairs(module.share == Module.share and module.write == Module.write and {...} or {}) do
         local tensor = rawget(module, name)
         if torch.isTensor(tensor) then
            table.insert(aside, {module, name, tensor})
            module[name] = tensor.new()
         end
      end
   end
   local ok, copy = pcall(deep_copy, self)
   for i = #aside, 1, -1 do rawset(unpack(aside[i])) end
   if not ok then error(copy, 0) end
   copy:share(self, ...)
   return copy
end

-- The tree of modules

local function children(module) return type(module.modules) == 'table' and module.modules or {} end

local function extend(list, items)
   for _, item in ipairs(items or {}) do list[#list + 1] = item end
end

function Module:apply(callback)
   callback(self)
   for _, child in ipairs(children(self)) do child:apply(callback) end
   return self
end

function Module:replace(callback)
   local replacement = callback(self)
   for i, child in ipairs(children(self)) do self.modules[i] = child:replace(callback) end
   return replacement
end

function Module:listModules()
   local found = {self}
   for _, child in ipairs(children(self)) do extend(found, child:listModules()) end
   return found
end

function Module:findModules(name, container)
   local found, containers = {}, {}
   if torch.typename(self) == name then found[1], containers[1] = self, container or self end
   for _, child in ipairs(children(self)) do
      local inner, inner_containers = child:findModules(name, self)
      extend(found, inner)
      extend(containers, inner_containers)
   end
   return found, containers
end
