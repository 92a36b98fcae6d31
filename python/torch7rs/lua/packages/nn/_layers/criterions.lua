-- The criterions that most networks train with, and those that combine others.
local buffers = require 'nn._core.buffers'
local define = require('nn._core.classes').define
local python = require 'torch._python'

local class_of, fail, K = python.engine.class_of, python.fail, python.engine.kernels
local buffer = buffers.tensor
local Criterion = torch.getmetatable('nn.Criterion')

-- Torch7 has only `sizeAverage`. The reduction 'none' gives the tensor of the losses.
local function initialize(self, weights, sizeAverage, reduction)
   Criterion.__init(self)
   if weights and weights:dim() ~= 1 then fail('weights input should be 1-D Tensor') end
   self.weights, self.reduction = weights or nil, reduction == 'none' and reduction or nil
   self.sizeAverage = reduction == 'mean' or not reduction and sizeAverage ~= false
end

local function reduction_of(self)
   return rawget(self, 'reduction') or (self.sizeAverage == false and 'sum' or 'mean')
end

local function check_tensor(self, role, value)
   if class_of(value) then return value end
   fail('%s: the %s must be a tensor, not a %s', torch.type(self), role, torch.type(value))
end

local function as_tensor(self, target, like)
   return type(target) == 'number' and like.new(1):fill(target) or check_tensor(self, 'target', target)
end

-- Takes the results of pcall. A kernel's message starts with its own name, which would mean nothing to a script.
local function checked(self, ok, result, ...)
   if ok then return result, ... end
   local cause = type(result) == 'string' and result:match('^%l+_[%l_]+(: .*)')
   if cause then fail(torch.type(self) .. cause) end
   error(result, 0)
end

local function count_weights(self) return self.weights and #self.weights or 0 end

for name, distance in pairs{Abs = 'absolute', MSE = 'squared', SmoothL1 = 'smooth', BCE = 'binary'} do
   local class = define('nn.' .. name .. 'Criterion', 'nn.Criterion')
   class.__init = distance == 'binary' and initialize or function(self, ...) initialize(self, nil, ...) end

   local function operands(self, input, target)
      target = as_tensor(self, target, check_tensor(self, 'input', input))
      return input, target, distance, reduction_of(self), distance == 'binary' and self.weights or nil
   end

   function class:updateOutput(input, target)
      self.output = checked(self, pcall(K.pointwise_loss, operands(self, input, target)))
      return self.output
   end

   function class:updateGradInput(input, target)
      local gradInput = buffer(self, 'gradInput', input)
      return checked(self, pcall(K.pointwise_loss_grad, gradInput, operands(self, input, target)))
   end
end
torch.getmetatable('nn.BCECriterion').__len = count_weights

local function likelihood(name, fewest_dims, most_dims)
   local class = define(name, 'nn.Criterion')
   class.__len = count_weights

   function class:__init(weights, sizeAverage, ignoreIndex, reduction)
      initialize(self, weights, sizeAverage, reduction)
      self.ignoreIndex, self.target = ignoreIndex or -100, torch.LongTensor(1)
      self.output_tensor, self.total_weight_tensor = torch.zeros(1), torch.ones(1)
   end

   local function operands(self, input, target)
      local dims = check_tensor(self, 'input', input):dim()
      if dims < fewest_dims or dims > most_dims then fail('%s cannot take a %dD input', torch.type(self), dims) end
      target = as_tensor(self, target, torch.LongTensor)
      if dims == 1 then target = target:narrow(1, 1, 1) end -- Torch7 ignores any more labels, and scripts pass them.
      return input, target, self.ignoreIndex or -100, reduction_of(self), self.weights
   end

   function class:updateOutput(input, target)
      local loss, total_weight = checked(self, pcall(K.class_nll, operands(self, input, target)))
      self.output = loss
      if self.total_weight_tensor then self.total_weight_tensor:fill(total_weight) end
      return loss, total_weight
   end

   function class:updateGradInput(input, target)
      return checked(self, pcall(K.class_nll_grad, buffer(self, 'gradInput', input), operands(self, input, target)))
   end
end

likelihood('nn.ClassNLLCriterion', 1, 2)
likelihood('nn.SpatialClassNLLCriterion', 4, 4)

local CrossEntropy = define('nn.CrossEntropyCriterion', 'nn.Criterion')

function CrossEntropy:__init(weights, sizeAverage, reduction)
   Criterion.__init(self)
   self.lsm, self.nll = nn.LogSoftMax(), nn.ClassNLLCriterion(weights, sizeAverage, nil, reduction)
   self.sizeAverage, self.oldSizeAverage = self.nll.sizeAverage, self.nll.sizeAverage
end

-- Scripts set sizeAverage on either criterion, so only a change is passed on.
local function scores_of(self, input)
   if self.sizeAverage ~= self.oldSizeAverage then
      self.nll.sizeAverage, self.oldSizeAverage = self.sizeAverage, self.sizeAverage
   end
   return check_tensor(self, 'input', input):dim() > 2 and input:squeeze() or input
end

function CrossEntropy:updateOutput(input, target)
   self.output = self.nll:updateOutput(self.lsm:updateOutput(scores_of(self, input)), target)
   return self.output
end

function CrossEntropy:updateGradInput(input, target)
   local gradient = self.lsm:updateGradInput(scores_of(self, input), self.nll:updateGradInput(self.lsm.output, target))
   return buffer(self, 'gradInput', input):set(gradient:viewAs(input))
end

-- A weighted sum. `term(self, i, input, target)` gives one criterion's operands, as it does its share of a gradient.
local function combination(name, term)
   local class = define(name, 'nn.Criterion')

   function class:add(criterion, weight)
      table.insert(self.criterions, criterion or fail('no criterion provided'))
      if torch.isStorage(self.weights) then self.weights:resize(#self.criterions) end
      self.weights[#self.criterions] = weight or 1
      return self
   end

   function class:updateOutput(input, target)
      self.output = 0
      for i, criterion in ipairs(self.criterions) do
         self.output = self.output + self.weights[i] * criterion:updateOutput(term(self, i, input, target))
      end
      return self.output
   end

   function class:updateGradInput(input, target)
      local gradInput = buffers.zeros(self, 'gradInput', input)
      for i, criterion in ipairs(self.criterions) do
         local gradient = criterion:updateGradInput(term(self, i, input, target))
         nn.utils.recursiveAdd(term(self, i, gradInput, target), self.weights[i], gradient)
      end
      return gradInput
   end
   return class
end

local Multi = combination('nn.MultiCriterion', function(_, _, input, target) return input, target end)

function Multi:__init()
   Criterion.__init(self)
   self.criterions, self.weights = {}, torch.DoubleStorage()
end

local Parallel = combination('nn.ParallelCriterion', function(self, i, input, target)
   if not (target or self.repeatTarget) then fail('%s: the target must be a table, not a nil', torch.type(self)) end
   return input[i], self.repeatTarget and target or target[i]
end)

function Parallel:__init(repeatTarget)
   Criterion.__init(self)
   self.criterions, self.weights, self.gradInput, self.repeatTarget = {}, {}, {}, repeatTarget
end
