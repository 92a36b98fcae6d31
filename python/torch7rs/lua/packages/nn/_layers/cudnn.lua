-- cudnn's classes, which are nn's under other names and with a few other defaults.
local buffer = require('nn._core.buffers').tensor
local define = require 'nn._layers.define'
local define_class = require('nn._core.classes').define
local python = require 'torch._python'

local fail, K = python.fail, python.engine.kernels
local Module = torch.getmetatable('nn.Module')

local function twin(name, version)
   return define.layer('cudnn.' .. name, nil, {parent = 'nn.' .. name, version = version}),
      torch.getmetatable('nn.' .. name)
end

local function itself(self) return self end

for _, name in ipairs{'ReLU', 'SpatialMaxPooling', 'VolumetricMaxPooling', 'VolumetricAveragePooling', 'SpatialSoftMax',
   'SpatialLogSoftMax'} do
   twin(name).clearDesc = itself
end

for name, version in pairs{BatchNormalization = 2, SpatialBatchNormalization = 2, VolumetricBatchNormalization = 1} do
   twin(name, version).clearDesc = itself
end

for _, name in ipairs{'Tanh', 'Sigmoid'} do
   twin(name).__init = function(self, inplace)
      Module.__init(self)
      self.inplace = inplace or false
   end
end

local Average, NnAverage = twin('SpatialAveragePooling')
Average.divide = true

function Average:__init(kW, kH, dW, dH, ...) NnAverage.__init(self, kW, kH, dW or kW, dH or kH, ...) end

-- Each convolution's argument `groups`, by its place.
for name, place in pairs{
   SpatialConvolution = 9, SpatialDilatedConvolution = 11, SpatialFullConvolution = 11, VolumetricConvolution = false,
   VolumetricFullConvolution = false,
} do
   local class, parent = twin(name)
   for method in ('clearDesc fastest resetMode resetWeightDescriptors setMode'):gmatch('%a+') do
      class[method] = itself
   end

   function class:__init(...)
      local groups = place and select(place, ...) or 1
      local reset = rawget(self, 'reset')
      self.reset = itself -- Nothing is drawn until the weight has its final shape.
      parent.__init(self, ...)
      self.reset, self.groups = reset, groups
      if self.nInputPlane % groups ~= 0 or self.nOutputPlane % groups ~= 0 then
         fail('%d groups do not divide %d input and %d output planes', groups, self.nInputPlane, self.nOutputPlane)
      end
      local shape = self.weight:size()
      shape[2] = shape[2] / groups
      define.parameters(self, {shape})
   end
end

-- These cover a whole sample, where nn's go over the planes at each position.
local function samples(x) return x:contiguous():view(x:dim() % 2 == 0 and x:size(1) or 1, -1) end

for name, log in pairs{SoftMax = false, LogSoftMax = true} do
   local class = twin(name)

   function class:updateOutput(input)
      return K.softmax(buffer(self, 'output', input), samples(input), 2, log):resizeAs(input)
   end

   function class:updateGradInput(input, gradOutput)
      local gradInput = buffer(self, 'gradInput', input)
      return K.softmax_grad(gradInput, samples(self.output), samples(gradOutput), 2, log):resizeAs(input)
   end
end

local CrossEntropy = define_class('cudnn.SpatialCrossEntropyCriterion', 'nn.Criterion')

function CrossEntropy:__init(weights)
   nn.Criterion.__init(self)
   self.slsm, self.nll, self.sizeAverage = nn.SpatialLogSoftMax(), nn.SpatialClassNLLCriterion(weights), true
end

function CrossEntropy:updateOutput(input, target)
   self.nll.sizeAverage = self.sizeAverage
   self.output = self.nll:updateOutput(self.slsm:updateOutput(input), target)
   return self.output
end

function CrossEntropy:updateGradInput(input, target)
   self.gradInput = self.slsm:updateGradInput(input, self.nll:updateGradInput(self.slsm.output, target))
   return self.gradInput
end

-- A volume is a tall picture to it.
local VolumetricCrossEntropy = define_class('cudnn.VolumetricCrossEntropyCriterion', 'nn.Criterion')

function VolumetricCrossEntropy:__init(weights)
   nn.Criterion.__init(self)
   self.scec = CrossEntropy.new(weights)
end

local function as_pictures(self, input, target)
   if input:dim() ~= 5 or target:dim() ~= 4 then fail('%s takes a 5D input and a 4D target', torch.type(self)) end
   return input:reshape(input:size(1), input:size(2), input:size(3) * input:size(4), input:size(5)),
      target:reshape(target:size(1), target:size(2) * target:size(3), target:size(4))
end

function VolumetricCrossEntropy:updateOutput(input, target)
   self.output = self.scec:updateOutput(as_pictures(self, input, target))
   return self.output
end

function VolumetricCrossEntropy:updateGradInput(input, target)
   self.gradInput = self.scec:updateGradInput(as_pictures(self, input, target)):viewAs(input)
   return self.gradInput
end
