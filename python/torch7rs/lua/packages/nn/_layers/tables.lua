-- The layers that take or give tables.
local buffers = require 'nn._core.buffers'
local define = require 'nn._layers.define'
local joining = require 'nn._layers.joining'
local python = require 'torch._python'

local fail, F, T = python.fail, python.engine.functions, python.engine.tensor_methods
local buffer, list = buffers.tensor, buffers.list
local add, cmul, copy, resize_as = F.add, F.cmul, T.copy, T.resizeAs
local Module = torch.getmetatable('nn.Module')

local function with_gradient_list(self) self.gradInput = {} end

local function length_of(input)
   return type(input) == 'table' and #input or fail('expected a table of tensors, not a %s', torch.type(input))
end

-- `forward(output, input)` and `backward(gradInput[i], input, i, gradOutput)` fill their first argument.
local function arithmetic(name, fields, forward, backward)
   local class = define.layer(name, fields, {finish = with_gradient_list})

   function class:updateOutput(input)
      length_of(input)
      local output = buffer(self, 'output', input[1])
      if rawget(self, 'inplace') then T.set(output, input[1]) end
      forward(output, input)
      return output
   end

   function class:updateGradInput(input, gradOutput)
      local gradInput = list(self, 'gradInput', #input)
      for i = 1, #input do
         local gradient = buffer(gradInput, i, gradOutput)
         if rawget(self, 'inplace') then
            T.set(gradient, gradOutput)
         else
            resize_as(backward(gradient, input, i, gradOutput), input[i])
         end
      end
      return gradInput
   end
end

local function copied(result, x) return copy(resize_as(result, x), x) end

local function folding(combine)
   return function(result, input)
      if #input == 1 then return copied(result, input[1]) end
      combine(result, input[1], input[2])
      for i = 3, #input do combine(result, result, input[i]) end
   end
end

arithmetic('nn.CAddTable', 'inplace?', folding(add), function(result, _, _, g) return copied(result, g) end)

arithmetic('nn.CMulTable', '', folding(cmul), function(result, input, i, g)
   if #input == 1 then return copied(result, g) end
   for other = 1, #input do
      if other ~= i then g = cmul(result, g, input[other]) end
   end
   return result
end)

arithmetic('nn.CSubTable', '',
   function(result, input) F.csub(result, input[1], input[2]) end,
   function(result, _, i, g) return F.mul(result, g, i == 1 and 1 or -1) end)

local function divide(result, input) F.cdiv(result, input[1], input[2]) end

arithmetic('nn.CDivTable', '', divide, function(result, input, i, g)
   F.cdiv(result, g, input[2])
   return i == 1 and result or result:cdiv(input[2]):cmul(input[1]):neg()
end)

local MM = define.layer('nn.MM', 'transA=false, transB=false', {finish = function(self)
   self.gradInput = {torch.Tensor(), torch.Tensor()}
end})

local function flipped(x, flips) return flips and x:transpose(x:dim() - 1, x:dim()) or x end
local function multiply(result, a, b) return (a:dim() == 3 and F.bmm or F.mm)(result, a, b) end

function MM:updateOutput(input)
   if length_of(input) ~= 2 then fail('input must be a pair of minibatch matrices') end
   return multiply(buffer(self, 'output', input[1]), flipped(input[1], self.transA), flipped(input[2], self.transB))
end

function MM:updateGradInput(input, g)
   local gradInput, a, b = list(self, 'gradInput', 2), flipped(input[1], self.transA), flipped(input[2], self.transB)
   local first, second = buffer(gradInput, 1, g), buffer(gradInput, 2, g)
   if self.transA then multiply(first, b, flipped(g, true)) else multiply(first, g, flipped(b, true)) end
   if self.transB then multiply(second, flipped(g, true), a) else multiply(second, flipped(a, true), g) end
   return gradInput
end

local JoinTable = define.layer('nn.JoinTable', 'dimension, nInputDims?', {finish = function(self)
   self.size, self.gradInput = torch.LongStorage(), {}
end})

function JoinTable:_getPositiveDimension(input) return define.dimension(self, input[1]) end

function JoinTable:updateOutput(input)
   length_of(input)
   return joining.join(self, input, self:_getPositiveDimension(input))
end

function JoinTable:updateGradInput(input, gradOutput)
   local gradInput = list(self, 'gradInput', #input)
   for i, part in ipairs(joining.split(gradOutput, input, self:_getPositiveDimension(input))) do
      copy(resize_as(buffer(gradInput, i, input[i]), input[i]), part)
   end
   return gradInput
end

local SplitTable = define.layer('nn.SplitTable', 'dimension, nInputDims?')
SplitTable._getPositiveDimension = define.dimension

function SplitTable:updateOutput(input)
   local dim, slices = self:_getPositiveDimension(input), {}
   for i = 1, T.size(input, dim) do slices[i] = T.select(input, dim, i) end
   self.output = slices
   return slices
end

function SplitTable:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   local dim, gradInput = self:_getPositiveDimension(input), resize_as(buffer(self, 'gradInput', input), input)
   for i = 1, T.size(input, dim) do copy(T.select(gradInput, dim, i), gradOutput[i]) end
   return gradInput
end

-- Layers that hand on the very tensors that they were given, which are not theirs to empty or convert.
local function regrouping(name, fields, has_list_output)
   local class = define.layer(name, fields, {finish = function(self)
      self.gradInput, self.output = {}, has_list_output and {} or self.output
   end})

   function class:clearState() return buffers.release(self, 'output', 'gradInput') end
   function class:type(to, cache) return Module.type(to and self:clearState() or self, to, cache) end
   return class
end

local SelectTable = regrouping('nn.SelectTable', '')

function SelectTable:__init(index)
   Module.__init(self)
   self.index, self.gradInput = index, {}
end

local function selected(self, input)
   return type(self.index) == 'number' and self.index < 0 and #input + self.index + 1 or self.index
end

function SelectTable:updateOutput(input)
   self.output = input[selected(self, input)] or fail('index does not exist in the input table')
   return self.output
end

function SelectTable:updateGradInput(input, gradOutput)
   local gradInput = buffers.zeros(self, 'gradInput', input)
   nn.utils.recursiveCopy(gradInput[selected(self, input)], gradOutput)
   return gradInput
end

function SelectTable:__tostring__() return ('%s(%s)'):format(torch.type(self), self.index) end

local NarrowTable = regrouping('nn.NarrowTable', 'offset, length=1', true)

function NarrowTable:updateOutput(input)
   local output = list(self, 'output', 0)
   for i = 1, self.length do output[i] = input[self.offset + i - 1] end
   return output
end

function NarrowTable:updateGradInput(input, gradOutput)
   local gradInput = list(self, 'gradInput', #input)
   for i = 1, #input do
      local place = i - self.offset + 1
      if place >= 1 and place <= self.length then
         gradInput[i] = gradOutput[place]
      else
         buffers.zeros(gradInput, i, input[i])
      end
   end
   return gradInput
end

local FlattenTable = regrouping('nn.FlattenTable', '', true)

-- Nested lists of the same form, with `leaf(item)` for each item.
local function map_leaves(source, leaf)
   local mapped = {}
   for i, item in ipairs(source) do mapped[i] = torch.type(item) == 'table' and map_leaves(item, leaf) or leaf(item) end
   return mapped
end

local function are_alike(a, b)
   if torch.type(a) ~= 'table' or torch.type(b) ~= 'table' then return rawequal(a, b) end
   for i = 1, math.max(#a, #b) do
      if not are_alike(a[i], b[i]) then return false end
   end
   return true
end

-- As in Torch7, its tables stay for as long as they hold the right tensors.
function FlattenTable:updateOutput(input)
   length_of(input)
   local output = {}
   local places = map_leaves(input, function(item)
      output[#output + 1] = item
      return #output
   end)
   if not are_alike({output, places}, {self.output, self.input_map}) then
      self.output, self.input_map = output, places
   end
   return self.output
end

function FlattenTable:updateGradInput(_, gradOutput)
   local gradInput = map_leaves(self.input_map, function(place) return gradOutput[place] end)
   if not are_alike(gradInput, self.gradInput) then self.gradInput = gradInput end
   return self.gradInput
end
