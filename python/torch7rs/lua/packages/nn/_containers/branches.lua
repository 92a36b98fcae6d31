-- The containers whose modules run side by side.
local buffers = require 'nn._core.buffers'
local define = require('nn._core.classes').define
local fail = require('torch._python').fail
local joining = require 'nn._layers.joining'

local Container = torch.getmetatable('nn.Container')

local function fan(self)
   local lines = {torch.type(self) .. ' {', '  input'}
   for i, module in ipairs(self.modules) do
      local is_last = i == #self.modules
      local text = tostring(module):gsub('\n', is_last and '\n         ' or '\n    |    ')
      lines[#lines + 1] = ('    %s`-> (%d): %s'):format(is_last and ' ' or '|', i, text)
   end
   return table.concat(lines, '\n') .. '\n     ... -> output\n}'
end

-- How the input reaches the branches, and their gradients come back.
local inputs = {whole = {}, items = {}, slices = {}}

function inputs.whole.count(self) return #self.modules end
function inputs.whole.part(_, input) return input end

function inputs.whole.gather(self, input, _, gradient, is_first)
   if type(input) == 'table' and (type(gradient) ~= 'table' or #gradient ~= #input) then
      fail("a branch's gradInput must be a table of %d, like the input", #input)
   end
   (is_first and buffers.copy or buffers.add)(self, 'gradInput', gradient)
end

inputs.items.count = inputs.whole.count
function inputs.items.part(_, input, i) return input[i] end
function inputs.items.gather(self, _, i, gradient) buffers.list(self, 'gradInput')[i] = gradient end

function inputs.slices.count(self, input)
   local count = input:size(self.inputDimension)
   return count <= #self.modules and count or fail('%d modules cannot take %d slices', #self.modules, count)
end

function inputs.slices.part(self, input, i) return input:select(self.inputDimension, i) end

function inputs.slices.gather(self, input, i, gradient)
   buffers.tensor(self, 'gradInput', input):resizeAs(input):select(self.inputDimension, i):copy(gradient)
end

-- How the branches' outputs become one, and its gradient is shared out.
local outputs = {listed = {}, joined = {}, centred = {}}

function outputs.listed.join(self, parts)
   local output = buffers.list(self, 'output', #parts)
   for i = 1, #parts do output[i] = parts[i] end
   return output
end

function outputs.listed.split(_, gradOutput) return gradOutput end

local function outputs_of(self, count)
   local parts = {}
   for i = 1, count do parts[i] = self.modules[i].output end
   return parts
end

function outputs.joined.join(self, parts) return joining.join(self, parts, self.outputDimension or self.dimension) end

function outputs.joined.split(self, gradOutput, count)
   return joining.split(gradOutput, outputs_of(self, count), self.outputDimension or self.dimension)
end

-- Where each part lies in `whole`: one after another along the dimension, and in the middle of the others.
local function windows(self, whole, parts)
   local found = joining.split(whole, parts, self.dimension)
   for i, part in ipairs(parts) do
      for dim = 1, part:dim() do
         found[i] = found[i]:narrow(dim, math.floor((found[i]:size(dim) - part:size(dim)) / 2) + 1, part:size(dim))
      end
   end
   return found
end

function outputs.centred.join(self, parts)
   local size = parts[1]:size()
   for i = 2, #parts do
      for dim = 1, #size do
         size[dim] = dim == self.dimension and size[dim] + parts[i]:size(dim) or math.max(size[dim], parts[i]:size(dim))
      end
   end
   local output = buffers.tensor(self, 'output', parts[1]):resize(size):zero()
   for i, window in ipairs(windows(self, output, parts)) do window:copy(parts[i]) end
   return output
end

function outputs.centred.split(self, gradOutput, count) return windows(self, gradOutput, outputs_of(self, count)) end

local function branching(name, parent, from, to)
   local class = define(name, parent)
   class.__tostring__ = fan

   function class:updateOutput(input)
      local parts = {}
      for i = 1, from.count(self, input) do
         parts[i] = self:rethrowErrors(self.modules[i], i, 'updateOutput', from.part(self, input, i))
      end
      return to.join(self, parts)
   end

   -- Each gradient is gathered before the next branch runs, since branches may share the memory of theirs.
   local function pass(method, gathers, default_scale)
      class[method] = function(self, input, gradOutput, scale)
         local count, is_first = from.count(self, input), true
         local shares = to.split(self, gradOutput, count)
         for i = 1, count do
            local part = from.part(self, input, i)
            local gradient = self:rethrowErrors(self.modules[i], i, method, part, shares[i], scale or default_scale)
            if gathers and (gradient or from == inputs.items) then
               from.gather(self, input, i, gradient, is_first)
               is_first = false
            end
         end
         if gathers then return self.gradInput end
      end
   end
   pass('updateGradInput', true)
   pass('accGradParameters', false, 1)
   pass('accUpdateGradParameters', false, 1)
   if from == inputs.whole then pass('backward', true, 1) end
   return class
end

local Concat = branching('nn.Concat', 'nn.Container', inputs.whole, outputs.joined)
local ConcatTable = branching('nn.ConcatTable', 'nn.Container', inputs.whole, outputs.listed)
local Parallel = branching('nn.Parallel', 'nn.Container', inputs.slices, outputs.joined)
local ParallelTable = branching('nn.ParallelTable', 'nn.Container', inputs.items, outputs.listed)
branching('nn.DepthConcat', 'nn.Concat', inputs.whole, outputs.centred)

function Concat:__init(dimension)
   Container.__init(self)
   self.dimension, self.outputSize = dimension, torch.LongStorage()
end

function ConcatTable:__init()
   Container.__init(self)
   self.output = {}
end

function Parallel:__init(inputDimension, outputDimension)
   Container.__init(self)
   self.inputDimension, self.outputDimension = inputDimension, outputDimension
end

function ParallelTable:__init()
   Container.__init(self)
   self.output, self.gradInput = {}, {}
end

-- MapTable has a branch for each item of its input: its one module, and clones of that.

local SHARED = {'weight', 'bias', 'gradWeight', 'gradBias'}
local mapped = {part = inputs.items.part}

function mapped.count(self, input)
   self:_extend(#input)
   return #input
end

function mapped.gather(self, input, i, gradient) buffers.list(self, 'gradInput', #input)[i] = gradient end

local MapTable = branching('nn.MapTable', 'nn.Container', mapped, outputs.listed)

function MapTable:__init(module, shared)
   ParallelTable.__init(self)
   self.shared, self.sharedparams = shared ~= false, {unpack(SHARED)}
   self:add(module)
end

function MapTable:add(module)
   if self.module then fail('Single module required') end
   self.module, self.modules[1] = module, module
   return self
end

function MapTable:_extend(count)
   self.modules[1] = self.module
   for i = #self.modules + 1, count do
      self.modules[i] = self.module:clone(unpack(self.shared and (self.sharedparams or SHARED) or {}))
   end
end

function MapTable:resize(count)
   self:_extend(count)
   for _ = count + 1, #self.modules do table.remove(self.modules):clearState() end
end

for _, method in ipairs{'zeroGradParameters', 'updateParameters'} do
   MapTable[method] = function(self, ...)
      if self.shared and self.module then return self.module[method](self.module, ...) end
      Container[method](self, ...)
   end
end

function MapTable:clearState()
   self:resize(1)
   return Container.clearState(self)
end

function MapTable:__tostring__()
   if not self.module then return torch.type(self) .. ' { }' end
   return ('%s {\n  %s\n}'):format(torch.type(self), (tostring(self.module):gsub('\n', '\n         ')))
end
