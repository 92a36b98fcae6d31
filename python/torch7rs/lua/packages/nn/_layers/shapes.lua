-- The layers that rearrange, pick from or reduce one tensor.
local buffers = require 'nn._core.buffers'
local define = require 'nn._layers.define'
local python = require 'torch._python'

local fail, F, T = python.fail, python.engine.functions, python.engine.tensor_methods
local buffer, dimensions, set, size = buffers.tensor, T.dim, T.set, T.size
local Module = torch.getmetatable('nn.Module')

local Identity = define.layer('nn.Identity')

function Identity:updateOutput(input)
   self.output = input
   return input
end

function Identity:updateGradInput(_, gradOutput)
   self.gradInput = gradOutput
   return gradOutput
end

function Identity:clearState() return buffers.release(self, 'output', 'gradInput') end

-- Layers whose output shows the input's memory, if that is contiguous, as `view(self, input, output)`.
local function viewing(name, fields, view, options)
   local class = define.layer(name, fields, options)
   class.setNumInputDims = define.setter('numInputDims')

   function class:updateOutput(input)
      local output = buffer(self, 'output', input)
      return set(output, view(self, input, output))
   end

   function class:updateGradInput(input, gradOutput)
      return T.viewAs(buffer(self, 'gradInput', gradOutput), T.contiguous(gradOutput), input)
   end
   return class
end

local function product(sizes)
   local count = 1
   for _, length in ipairs(sizes) do count = count * math.abs(length) end
   return count
end

viewing('nn.Contiguous', nil, function(_, x) return T.contiguous(x) end)

local View = viewing('nn.View', '', function(self, x, output)
   local sizes, sample_dims, total = self.size:totable(), self.numInputDims, T.nElement(x)
   local leading = 1
   for dim = 1, sample_dims and dimensions(x) - sample_dims or 0 do leading = leading * size(x, dim) end
   if total / leading % self.numElements ~= 0 then
      fail('input view (%s) and desired view (%s) do not match', table.concat(x:size():totable(), 'x'),
         table.concat(sizes, 'x'))
   end
   local batch = math.min(unpack(sizes)) == -1 and leading or total / self.numElements
   if batch > 1 or sample_dims and dimensions(x) > sample_dims then table.insert(sizes, 1, batch) end
   return T.view(output, T.contiguous(x), unpack(sizes))
end, {finish = function(self, ...) self:resetSize(...) end})

function View:resetSize(...)
   local sizes, inferred = define.sizes(...), 0
   for _, length in ipairs(sizes) do
      if length < -1 then fail('size should be positive or -1') end
      inferred = inferred + (length == -1 and 1 or 0)
   end
   if inferred > 1 then fail('only one dimension can be at -1') end
   self.size = torch.LongStorage(sizes)
   self.numElements = product(self.size:totable())
   return self
end

function View:__tostring__() return ('%s(%s)'):format(torch.type(self), table.concat(self.size:totable(), ', ')) end

local Reshape = viewing('nn.Reshape', '', function(self, x, output)
   local is_batch = rawget(self, 'batchMode')
   if is_batch == nil then is_batch = T.nElement(x) ~= self.nelement or size(x, 1) == 1 end
   if is_batch then self.batchsize[1] = size(x, 1) end
   return T.view(output, T.contiguous(x), is_batch and self.batchsize or self.size)
end, {finish = function(self, ...)
   local arguments = {...}
   if type(arguments[#arguments]) == 'boolean' then self.batchMode = table.remove(arguments) end
   local sizes = torch.LongStorage(define.sizes(unpack(arguments))):totable() -- Without fractions.
   self.size, self.batchsize = torch.LongStorage(sizes), torch.LongStorage{0, unpack(sizes)}
   self.nelement = math.min(unpack(sizes)) < 0 and -product(sizes) or product(sizes)
end})

function Reshape:__tostring__() return ('%s(%s)'):format(torch.type(self), table.concat(self.size:totable(), 'x')) end

viewing('nn.Squeeze', 'dim?, numInputDims?', function(self, x)
   local is_batch = self.numInputDims and x:dim() == self.numInputDims + 1
   if self.dim then return x.new():squeeze(x, self.dim + (is_batch and 1 or 0)) end
   for dim = x:dim(), is_batch and 2 or 1, -1 do
      if x:size(dim) == 1 and x:dim() > 1 then x = x:select(dim, 1) end
   end
   return x
end)

local Unsqueeze = viewing('nn.Unsqueeze', 'pos, numInputDims?', function(self, x)
   local leading = x:dim() - (self.numInputDims or x:dim())
   if leading < 0 then fail('input feature map dim (numInputDims) must be <= input:dim()') end
   return nn.utils.addSingletonDimension(x, self.pos + leading)
end)

function Unsqueeze:__tostring__() return ('%s(dim %d)'):format(torch.type(self), self.pos) end

local function replicated_dimension(self, x) return (self.dim or 1) + (self.ndim and x:dim() > self.ndim and 1 or 0) end

local Replicate = viewing('nn.Replicate', 'nfeatures, dim=1, ndim?', function(self, x)
   local dim = replicated_dimension(self, x)
   local column = nn.utils.addSingletonDimension(x, dim)
   local sizes = column:size()
   sizes[dim] = self.nfeatures
   return column:expand(sizes)
end)

function Replicate:updateGradInput(input, gradOutput)
   local total = gradOutput:sum(replicated_dimension(self, input))
   return buffer(self, 'gradInput', input):resizeAs(input):copy(total)
end

-- Layers whose output is a copy of `part(self, input)`. The rest of the input, if there is any, has no gradient.
local function picking(name, fields, part, options)
   local class = define.layer(name, fields, options)

   function class:updateOutput(input) return buffers.copy(self, 'output', part(self, input)) end

   function class:updateGradInput(input, gradOutput)
      local gradInput = buffers.zeros(self, 'gradInput', input)
      T.copy(part(self, gradInput), gradOutput)
      return gradInput
   end
   return class
end

picking('nn.Narrow', 'dimension, index, length=1', function(self, x)
   local dim, index, length = define.dimension(self, x), self.index, self.length
   if length < 0 then length = size(x, dim) - index + length + 2 end
   if index < 0 then index, length = 1, size(x, dim) - length end
   return T.narrow(x, dim, index, length)
end)

picking('nn.Select', 'dimension, index', function(self, x)
   local dim = define.dimension(self, x)
   local index = self.index < 0 and size(x, dim) + self.index + 1 or self.index
   return dimensions(x) == 1 and T.narrow(x, dim, index, 1) or T.select(x, dim, index)
end)

picking('nn.Transpose', '', function(self, x)
   local leading = self.numInputDims and x:dim() - self.numInputDims or 0
   for _, pair in ipairs(self.permutations) do x = x:transpose(pair[1] + leading, pair[2] + leading) end
   return x
end, {finish = function(self, ...) self.permutations = {...} end}).setNumInputDims = define.setter('numInputDims')

local Padding = define.layer('nn.Padding', 'dim, pad, nInputDim?, value=0, index=1', {finish = function(self)
   self.outputSize = torch.LongStorage()
end})

-- Calls `visit(part of plain, its place in padded)` for what comes before the padding, and after it.
local function around_padding(self, plain, padded, dim, visit)
   local length, index = plain:size(dim), self.index or 1
   local before = self.pad > 0 and length - index + 1 or index - 1
   if before > 0 then visit(plain:narrow(dim, 1, before), padded:narrow(dim, 1, before)) end
   if before < length then
      visit(plain:narrow(dim, before + 1, length - before),
         padded:narrow(dim, before + math.abs(self.pad) + 1, length - before))
   end
end

local function padded_dimension(self, x) return self.dim + (self.nInputDim and x:dim() ~= self.nInputDim and 1 or 0) end

function Padding:updateOutput(input)
   local dim, sizes = padded_dimension(self, input), input:size()
   sizes[dim] = sizes[dim] + math.abs(self.pad)
   local output = buffer(self, 'output', input):resize(sizes):fill(self.value)
   around_padding(self, input, output, dim, function(part, place) place:copy(part) end)
   return output
end

function Padding:updateGradInput(input, gradOutput)
   local gradInput = buffer(self, 'gradInput', input):resizeAs(input)
   around_padding(self, gradInput, gradOutput, padded_dimension(self, input), T.copy)
   return gradInput
end

-- Copy converts to whatever types its output and gradInput have.

local Copy = define.layer('nn.Copy')

function Copy:__init(intype, outtype, _, dontCast)
   Module.__init(self)
   self.gradInput, self.output = self.gradInput:type(intype or self._type), self.output:type(outtype or self._type)
   self.dontCast = dontCast
end

function Copy:updateOutput(input) return self.output:resize(input:size()):copy(input) end
function Copy:updateGradInput(_, gradOutput) return self.gradInput:resize(gradOutput:size()):copy(gradOutput) end
function Copy:type(name, cache) return name and self.dontCast and self or Module.type(self, name, cache) end

-- Reductions

local function reduced_size(self, x)
   local sizes = x:size()
   sizes[self:_getPositiveDimension(x)] = 1
   return sizes
end

local function squeezed(x, dim) return x:dim() > 1 and x:select(dim, 1) or x end

local Sum = define.layer('nn.Sum', 'dimension=1, nInputDims?, sizeAverage=false, squeeze=true')
Sum._getPositiveDimension = define.dimension

function Sum:updateOutput(input)
   local dim = self:_getPositiveDimension(input)
   local total = (self.sizeAverage and F.mean or F.sum)(input, dim)
   return buffers.copy(self, 'output', self.squeeze == false and total or squeezed(total, dim))
end

function Sum:updateGradInput(input, gradOutput)
   local spread = gradOutput:contiguous():view(reduced_size(self, input)):expandAs(input)
   local count = self.sizeAverage and input:size(self:_getPositiveDimension(input)) or 1
   return F.div(buffer(self, 'gradInput', input), spread, count)
end

local Mean = define.layer('nn.Mean', nil, {parent = 'nn.Sum'})
Mean.sizeAverage = true -- Old files lack the field.
function Mean:__init(dimension, nInputDims) Sum.__init(self, dimension, nInputDims, true) end

for name, extreme in pairs{Max = F.max, Min = F.min} do
   local class = define.layer('nn.' .. name, 'dimension=1, nInputDims?', {buffers = {'_indices', '_output'}})
   class._getPositiveDimension = define.dimension

   function class:updateOutput(input)
      local dim = self:_getPositiveDimension(input)
      local values = extreme(buffer(self, '_output', input), buffers.indices(self, '_indices', input), input, dim)
      return set(buffer(self, 'output', input), squeezed(values, dim))
   end

   function class:updateGradInput(input, gradOutput)
      local gradient = gradOutput:contiguous():view(reduced_size(self, input))
      local gradInput = buffers.zeros(self, 'gradInput', input)
      return gradInput:scatter(self:_getPositiveDimension(input), self._indices:long(), gradient)
   end
end
