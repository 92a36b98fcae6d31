-- The nn package. The layers come from nn._binding; here is what only Lua has, or does in its own way.
local binding = require 'nn._binding'
local fail = require('torch._python').fail

nn = binding.packages.nn
nn.tables = {}
for name, connect in pairs(binding.layers.tables) do
   nn.tables[name] = function(...) return connect(...):real() end
end
nn.utils = require 'nn.utils'
require 'nn._saving'
require 'nn.StochasticGradient'

local Module, Criterion = torch.getmetatable('nn.Module'), torch.getmetatable('nn.Criterion')

local function deep_copy(object)
   local file = torch.MemoryFile('rw'):binary()
   file:writeObject(object)
   file:seek(1)
   local copy = file:readObject()
   file:close()
   return copy
end

for _, class in ipairs{Module, Criterion} do
   local forward = class.forward

   -- A script's own layer needs no trip through Python.
   function class:forward(...)
      if type(self) ~= 'table' or binding.is_bound[self.updateOutput] then return forward(self, ...) end
      return self:updateOutput(...)
   end

   function class:float(...) return self:type('torch.FloatTensor', ...) end
   function class:double(...) return self:type('torch.DoubleTensor', ...) end
   function class:cuda() fail('CUDA is not available: models run on the CPU, as float() or double()') end
end

Module.flatten = binding.layers.flatten
Criterion.clone = deep_copy

function Module:clone(...)
   local copy = deep_copy(self)
   if select('#', ...) > 0 then copy:share(self, ...) end
   return copy
end

function Module:__call__(input, gradOutput)
   local output = self:forward(input)
   if gradOutput == nil then return output end
   return output, self:backward(input, gradOutput)
end

function Criterion:__call__(input, target)
   return self:forward(input, target), self:backward(input, target)
end

-- A script's layer may pick one of these as its accUpdateGradParameters.
Module.defaultAccUpdateGradParameters = Module.accUpdateGradParameters

function Module:sharedAccUpdateGradParameters(input, gradOutput, lr)
   self:zeroGradParameters()
   self:accGradParameters(input, gradOutput, 1)
   self:updateParameters(lr)
end

-- How scripts' containers call their children. The traceback of an error already says where it happened.
function nn.Container:rethrowErrors(module, _, method, ...)
   return (module[method](module, ...))
end

return nn
