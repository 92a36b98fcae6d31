-- nn.hessian: the Gauss-Newton estimate of the Hessian's diagonal, which is a backward pass with everything squared.
local buffer = require('nn._core.buffers').tensor
local fail = require('torch._python').fail

local hessian = {}

-- Runs `action` while the module has other values in some fields.
local function with_fields(module, fields, action)
   local kept = {}
   for name, value in pairs(fields) do kept[name], module[name] = module[name], value end
   action()
   for name in pairs(fields) do module[name] = kept[name] end
end

function hessian.initDiagHessianParameters(module, gradients, diagonals)
   module.diagHessianInput = module.diagHessianInput or module.gradInput.new()
   for i, name in ipairs(gradients) do
      module[diagonals[i]] = module[diagonals[i]] or module[name] and module[name].new(module[name]:size())
   end
end

function hessian.updateDiagHessianInput(module, input, diagHessianOutput, weights, squares)
   local fields = {gradInput = input.new()}
   for i, name in ipairs(weights) do fields[name] = buffer(module, squares[i], input):pow(module[name], 2) end
   with_fields(module, fields, function()
      buffer(module, 'diagHessianInput', input):resizeAs(input):copy(module:updateGradInput(input, diagHessianOutput))
   end)
   return module.diagHessianInput
end

function hessian.updateDiagHessianInputPointWise(module, input, diagHessianOutput)
   local slopes = hessian.updateDiagHessianInput(module, input, diagHessianOutput:clone():fill(1), {}, {})
   return slopes:pow(2):cmul(diagHessianOutput)
end

function hessian.accDiagHessianParameters(module, input, diagHessianOutput, gradients, diagonals)
   hessian.initDiagHessianParameters(module, gradients, diagonals)
   local fields = {}
   for i, name in ipairs(gradients) do fields[name] = module[diagonals[i]] end
   with_fields(module, fields, function() module:accGradParameters(torch.pow(input, 2), diagHessianOutput, 1) end)
end

local GRADIENTS, DIAGONALS = {'gradWeight', 'gradBias'}, {'diagHessianWeight', 'diagHessianBias'}

local function each_class(names, action)
   for name in names:gmatch('%w+') do action(torch.getmetatable('nn.' .. name)) end
end

local function enable_layers()
   each_class('Module Criterion', function(class)
      function class:updateDiagHessianInput() fail('%s:updateDiagHessianInput() is undefined', torch.type(self)) end
   end)
   function nn.Module.accDiagHessianParameters() end
   function nn.Module.initDiagHessianParameters() end

   each_class([[Linear SpatialConvolution SpatialConvolutionLocal SpatialConvolutionMap SpatialFullConvolution
      SpatialFullConvolutionMap]], function(class)
      function class:initDiagHessianParameters() hessian.initDiagHessianParameters(self, GRADIENTS, DIAGONALS) end
      function class:updateDiagHessianInput(x, h)
         return hessian.updateDiagHessianInput(self, x, h, {'weight'}, {'weightSq'})
      end
      function class:accDiagHessianParameters(x, h)
         hessian.accDiagHessianParameters(self, x, h, GRADIENTS, DIAGONALS)
      end
   end)

   each_class('Reshape Sqrt Square Tanh TanhShrink', function(class)
      class.updateDiagHessianInput = hessian.updateDiagHessianInputPointWise
   end)

   each_class('MSECriterion WeightedMSECriterion', function(class)
      function class:updateDiagHessianInput(input)
         local count = self.sizeAverage and input:nElement() or 1
         return buffer(self, 'diagHessianInput', input):resizeAs(input):fill(2 / count)
      end
   end)

   function nn.L1Cost:updateDiagHessianInput(input) return buffer(self, 'diagHessianInput', input):ne(input, 0) end
end

local function enable_sequential()
   local function backward(self, method, input, diagonal)
      for i = #self.modules, 1, -1 do
         local module = self.modules[i]
         module[method](module, i > 1 and self.modules[i - 1].output or input, diagonal)
         diagonal = module.diagHessianInput
      end
      self.diagHessianInput = diagonal
      return diagonal
   end

   function nn.Sequential:updateDiagHessianInput(...) return backward(self, 'updateDiagHessianInput', ...) end
   function nn.Sequential:accDiagHessianParameters(...) backward(self, 'accDiagHessianParameters', ...) end

   function nn.Sequential:initDiagHessianParameters()
      for _, module in ipairs(self.modules) do module:initDiagHessianParameters() end
   end
end

-- parameters() and getParameters() gain a third result.
local function enable_parameters()
   for _, class in ipairs{nn.Module, nn.Sequential} do
      local parameters = class.parameters
      function class:parameters()
         local weights, gradients = parameters(self)
         if not weights then return end
         local diagonals = {}
         for _, module in ipairs(self:listModules()) do
            for _, name in ipairs(DIAGONALS) do diagonals[#diagonals + 1] = module[name] end
         end
         return weights, gradients, diagonals
      end
   end

   local getParameters = nn.Module.getParameters
   function nn.Module:getParameters()
      local flat, flat_gradient = getParameters(self)
      local _, _, diagonals = self:parameters()
      return flat, flat_gradient, diagonals and diagonals[1] and nn.Module.flatten(diagonals) or nil
   end
end

function hessian.enable()
   function hessian.enable() end
   enable_layers()
   enable_sequential()
   enable_parameters()
end

return hessian
