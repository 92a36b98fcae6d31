-- The learned factors and offsets: CMul, Mul, CAdd and Add.
local buffers = require 'nn._core.buffers'
local define = require 'nn._layers.define'
local python = require 'torch._python'

local F, T = python.engine.functions, python.engine.tensor_methods

-- A parameter is one number, has as many dimensions as `x`, or is one sample of it. This makes it expand to `x`.
local function aligned(parameter, x)
   local count = T.nElement(parameter)
   if count == T.nElement(x) then return T.viewAs(parameter, x) end
   if count > 1 and T.dim(parameter) == T.dim(x) then return parameter end
   local sizes = T.size(x)
   for dim = 1, count == 1 and #sizes or 1 do sizes[dim] = 1 end
   return T.view(parameter, sizes)
end

local function spread(parameter, x) return T.expandAs(aligned(parameter, x), x) end

local function add_gradient(total, scale, terms)
   local target = aligned(total, terms)
   for dim = 1, T.dim(terms) do
      if T.size(target, dim) ~= T.size(terms, dim) then terms = F.sum(terms, dim) end
   end
   T.add(total, scale or 1, terms)
end

local function factor(name, finish)
   local class = define.layer(name, '', {finish = finish})
   class.reset = define.uniform_reset(function(self) return self.weight:nElement() end)

   function class:updateOutput(input)
      return F.cmul(buffers.tensor(self, 'output', input), input, spread(self.weight, input))
   end

   function class:updateGradInput(input, gradOutput)
      if not self.gradInput then return end
      return F.cmul(buffers.tensor(self, 'gradInput', input), spread(self.weight, input), gradOutput)
   end

   function class:accGradParameters(input, gradOutput, scale)
      add_gradient(self.gradWeight, scale, F.cmul(input, gradOutput))
   end
end

factor('nn.Mul', function(self) define.parameters(self, {1}) end)

factor('nn.CMul', function(self, ...)
   self.size = torch.LongStorage(define.sizes(...))
   define.parameters(self, {self.size})
end)

local function offset(name, fan_in, finish)
   local class = define.layer(name, '', {finish = finish})
   class.reset = define.uniform_reset(fan_in)

   function class:updateOutput(input)
      return F.add(buffers.tensor(self, 'output', input), input, spread(self.bias, input))
   end

   function class:updateGradInput(_, gradOutput)
      return self.gradInput and buffers.copy(self, 'gradInput', gradOutput)
   end

   function class:accGradParameters(input, gradOutput, scale)
      add_gradient(self.gradBias, scale, T.viewAs(T.contiguous(gradOutput), input))
   end
end

offset('nn.Add', function(self) return self.bias:size(1) end, function(self, size, scalar)
   self.scalar, self._ones = scalar, torch.ones(1)
   define.parameters(self, nil, {scalar and 1 or size})
end)

offset('nn.CAdd', function(self) return self.bias:nElement() end, function(self, ...)
   self.size = torch.LongStorage(define.sizes(...))
   define.parameters(self, nil, {self.size})
end)
