-- Linear, LookupTable, batch normalisation and dropout.
local buffers = require 'nn._core.buffers'
local define = require 'nn._layers.define'
local python = require 'torch._python'

local fail, F, K, T = python.fail, python.engine.functions, python.engine.kernels, python.engine.tensor_methods
local buffer = buffers.tensor
local Module = torch.getmetatable('nn.Module')

local function update_in_place(self, ...) self:defaultAccUpdateGradParameters(...) end

local Linear = define.layer('nn.Linear', nil, {buffers = {'addBuffer'}})
Linear.reset = define.uniform_reset(function(self) return self.weight:size(2) end)
Linear.noBias, Linear.sharedAccUpdateGradParameters = define.no_bias, update_in_place

function Linear:__init(inputSize, outputSize, bias)
   Module.__init(self)
   if not (inputSize and outputSize) then
      fail('%s: argument %s is missing', torch.type(self), inputSize and '2 (outputSize)' or '1 (inputSize)')
   end
   define.parameters(self, {outputSize, inputSize}, bias ~= false and {outputSize})
end

function Linear:updateOutput(input) return K.linear(buffer(self, 'output', input), self.weight, input, self.bias) end

function Linear:updateGradInput(_, gradOutput)
   if self.gradInput then return K.linear_grad(buffer(self, 'gradInput', gradOutput), gradOutput, self.weight) end
end

function Linear:accGradParameters(input, gradOutput, scale)
   K.linear_accumulate(input, gradOutput, scale or 1, self.gradWeight, self.bias and self.gradBias)
end

-- For subclasses that add the bias as a product with ones.
function Linear:updateAddBuffer(input) buffer(self, 'addBuffer', input):resize(input:size(1)):fill(1) end

function Linear:__tostring__()
   local height, width = self.weight:size(1), self.weight:size(2)
   return ('%s(%d -> %d)%s'):format(torch.type(self), width, height, self.bias and '' or ' without bias')
end

local LookupTable = define.layer('nn.LookupTable', nil, {version = 4, buffers = {'_count', '_input'}})
LookupTable.sharedAccUpdateGradParameters = update_in_place
LookupTable.setPadding, LookupTable.setMaxNorm = define.setter('paddingValue'), define.setter('maxNorm')
LookupTable.setNormType = define.setter('normType')
LookupTable.scaleGradByFreq = define.setter('shouldScaleGradByFreq', true)

function LookupTable:__init(nIndex, size, paddingValue, maxNorm, normType)
   Module.__init(self)
   self.paddingValue, self.maxNorm, self.normType = paddingValue or 0, maxNorm, normType
   define.parameters(self, {nIndex, size})
end

function LookupTable:reset(stdv)
   self.weight:normal(0, stdv or 1)
   return self
end

function LookupTable:accUpdateOnly()
   self.gradWeight = nil
   return self
end

-- These two are for subclasses that do their own indexing.
function LookupTable:backCompatibility() buffers.indices(self, '_input', self.weight) end
function LookupTable.makeInputContiguous(_, input) return input:long():contiguous() end

function LookupTable:renorm(input)
   if not self.maxNorm then return end
   local rows = F.reshape(input:long(), input:nElement())
   self.weight:indexCopy(1, rows, self.weight:index(1, rows):renorm(self.normType or 2, 1, self.maxNorm))
end

function LookupTable:updateOutput(input)
   self:renorm(input)
   return K.lookup(buffer(self, 'output', self.weight), self.weight, input)
end

function LookupTable:updateGradInput(input) return buffers.zeros(self, 'gradInput', input) end

function LookupTable:accGradParameters(input, gradOutput, scale)
   local by_frequency = self.shouldScaleGradByFreq or false
   K.lookup_accumulate(self.gradWeight, input, gradOutput, scale or 1, self.paddingValue or 0, by_frequency)
end

local Normalization = define.layer('nn.BatchNormalization', nil, {version = 2, buffers = {
   'buffer', 'buffer2', 'centered', 'std', 'normalized', '_input', '_gradOutput', 'save_mean', 'save_std',
}})
Normalization.nDim = 2
define.layer('nn.SpatialBatchNormalization', nil, {parent = 'nn.BatchNormalization', version = 2}).nDim = 4
define.layer('nn.VolumetricBatchNormalization', nil, {parent = 'nn.BatchNormalization'}).nDim = 5

function Normalization:__init(nOutput, eps, momentum, affine)
   Module.__init(self)
   if (tonumber(nOutput) or 0) < 1 then fail('%s: argument 1 must be the number of features', torch.type(self)) end
   self.eps, self.momentum, self.affine, self.train = eps or 1e-5, momentum or 0.1, affine ~= false, true
   self.running_mean, self.running_var = torch.zeros(nOutput), torch.ones(nOutput)
   if self.affine then define.parameters(self, {nOutput}, {nOutput}) end
end

function Normalization:reset()
   if self.weight then self.weight:uniform() end
   if self.bias then self.bias:zero() end
   self.running_mean:zero()
   self.running_var:fill(1)
   return self
end

function Normalization:checkInputDim(x)
   local is_sample = x:dim() == self.nDim - 1 and self.train == false
   if x:dim() ~= self.nDim and not is_sample then
      fail('only mini-batch supported (%dD tensor), got %dD tensor instead', self.nDim, x:dim())
   end
   local features, expected = x:size(is_sample and 1 or 2), self.running_mean:nElement()
   if features ~= expected then fail('got %d-feature tensor, expected %d', features, expected) end
end

local function batch(self, x) return T.dim(x) < self.nDim and x:unsqueeze(1) or x end

function Normalization:updateOutput(input)
   self:checkInputDim(input)
   local output, mean, inverse_std =
      buffer(self, 'output', input), buffer(self, 'save_mean', input), buffer(self, 'save_std', input)
   K.batch_norm(output, mean, inverse_std, batch(self, input), self.running_mean, self.running_var, self.train or false,
      self.momentum or 0.1, self.eps or 1e-5, self.weight, self.bias)
   return output
end

local function operands(self, input, gradOutput)
   if not self.save_mean then fail('must call :updateOutput() first') end
   return batch(self, input), batch(self, gradOutput), self.save_mean, self.save_std
end

local function input_gradient(self, input, gradOutput, ...)
   local x, g, mean, inverse_std = operands(self, input, gradOutput)
   local gradInput = buffer(self, 'gradInput', g)
   K.batch_norm_grad(gradInput, x, g, mean, inverse_std, self.train or false, self.weight, ...)
   return T.resizeAs(gradInput, input)
end

function Normalization:updateGradInput(input, gradOutput)
   if self.gradInput then return input_gradient(self, input, gradOutput) end
end

function Normalization:accGradParameters(input, gradOutput, scale)
   local x, g, mean, inverse_std = operands(self, input, gradOutput)
   K.batch_norm_accumulate(x, g, mean, inverse_std, scale or 1, self.gradWeight, self.gradBias)
end

local updateGradInput, accGradParameters = Normalization.updateGradInput, Normalization.accGradParameters

-- Both gradients come from the same sums, unless a script has its own version of one: to freeze the layer, say.
function Normalization:backward(input, gradOutput, scale)
   if self.gradInput and self.updateGradInput == updateGradInput and self.accGradParameters == accGradParameters then
      return input_gradient(self, input, gradOutput, scale or 1, self.gradWeight, self.gradBias)
   end
   return Module.backward(self, input, gradOutput, scale)
end

-- An object is saved under its class's present version, so an old one has to be brought up to it.
function Normalization:read(file, version)
   Module.read(self, file)
   if version < 2 and self.running_std then
      self.running_var, self.running_std = F.pow(self.running_std, -2):add(-(self.eps or 1e-5)), nil
   end
end

function Normalization:__tostring__()
   return ('%s (%dD) (%d)'):format(torch.type(self), self.nDim, self.running_mean:nElement())
end

-- `whole` is the number of last dimensions that are dropped together.
local function dropout(name, fields, whole, finish)
   local class = define.layer(name, fields, {buffers = {'noise'}, finish = function(self, ...)
      if self.p < 0 or self.p >= 1 then fail('<%s> illegal percentage, must be 0 <= p < 1', torch.type(self)) end
      self.train, self.noise = true, torch.Tensor()
      if finish then finish(self, ...) end
   end})
   class.setp = define.setter('p')

   local function thinned(self, field, x, is_noisy)
      local result = buffer(self, field, x)
      if self.inplace then T.set(result, x) end
      if is_noisy and self.p > 0 then return F.cmul(result, x, whole > 0 and self.noise:expandAs(x) or self.noise) end
      return F.mul(result, x, (self.v2 or is_noisy) and 1 or 1 - self.p)
   end

   function class:updateOutput(input)
      local is_noisy = self.train or self.stochastic_inference
      if is_noisy and (self.p > 0 or whole > 0) then
         local size = input:size()
         if whole > 0 and #size ~= whole + 1 and #size ~= whole + 2 then
            fail('the input must have %d or %d dimensions, not %d', whole + 1, whole + 2, #size)
         end
         for dim = #size - whole + 1, #size do size[dim] = 1 end
         buffer(self, 'noise', input):resize(size):bernoulli(1 - self.p)
         if self.v2 then self.noise:div(1 - self.p) end
      end
      return thinned(self, 'output', input, is_noisy)
   end

   function class:updateGradInput(_, gradOutput) return thinned(self, 'gradInput', gradOutput, self.train) end
   function class:__tostring__() return ('%s(%f)'):format(torch.type(self), self.p) end
end

dropout('nn.Dropout', 'p=0.5, v2?, inplace?, stochastic_inference=false', 0, function(self, _, v1) self.v2 = not v1 end)
dropout('nn.SpatialDropout', 'p=0.5, stochastic_inference=false', 2)
dropout('nn.VolumetricDropout', 'p=0.5, stochastic_inference=false', 3)
