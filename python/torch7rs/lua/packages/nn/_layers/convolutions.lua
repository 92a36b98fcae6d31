-- Convolutions over images, volumes and sequences.
local buffers = require 'nn._core.buffers'
local define = require 'nn._layers.define'
local python = require 'torch._python'
local windows = require 'nn._layers.windows'

local fail, K, T = python.fail, python.engine.kernels, python.engine.tensor_methods
local buffer, spatial, volumetric = buffers.tensor, windows.spatial, windows.volumetric
local Module = torch.getmetatable('nn.Module')

-- The last arguments of every kernel. The oldest files have one `padding`, and cudnn's may have `groups`.
local function geometry(self, axes)
   local pad = axes:sizes(self, 'pad', rawget(self, 'padding') or 0)
   return axes:sizes(self, 'd', 1), pad, axes:sizes(self, 'dilation', 1), rawget(self, 'groups') or 1
end

-- A weight or its gradient, which may be kept as a matrix, in the shape that the kernels take.
local function filters(self, axes, weight)
   if T.dim(weight) ~= 2 then return weight end
   return weight:contiguous():view(weight:size(1), -1, unpack(axes:sizes(self, 'k')))
end

local function accumulate(self, axes, input, gradOutput, scale, is_transposed)
   local stride, pad, dilation, groups = geometry(self, axes)
   K.conv_accumulate(filters(self, axes, self.gradWeight), self.bias and self.gradBias, input, gradOutput, scale or 1,
      stride, pad, dilation, groups, is_transposed)
end

local function convolution(name, axes, fields, options)
   local class = define.layer(name, fields, options)
   class.noBias = define.no_bias
   class.reset = define.uniform_reset(function(self)
      return self.nInputPlane * self.kW * self.kH * (self.kT or 1)
   end)

   function class:updateOutput(input)
      return K.conv(buffer(self, 'output', input), input, filters(self, axes, self.weight), self.bias,
         geometry(self, axes))
   end

   function class:updateGradInput(input, gradOutput)
      if not self.gradInput then return end
      local gradInput, weight = buffer(self, 'gradInput', gradOutput), filters(self, axes, self.weight)
      return K.conv_input_grad(gradInput, gradOutput, weight, axes:extent(input), geometry(self, axes))
   end

   function class:accGradParameters(input, gradOutput, scale)
      accumulate(self, axes, input, gradOutput, scale, false)
   end

   function class:clearState()
      self.finput, self.fgradInput, self._input, self._gradOutput = nil, nil, nil, nil
      return Module.clearState(self)
   end

   function class:__tostring__()
      local shown = {('%d -> %d'):format(self.nInputPlane, self.nOutputPlane), axes:text(self, 'k', nil, 'x')}
      local is_padded = axes:differ(self, 'pad', 0)
      shown[#shown + 1] = (is_padded or axes:differ(self, 'd', 1)) and axes:text(self, 'd', 1) or nil
      shown[#shown + 1] = is_padded and axes:text(self, 'pad', 0) or nil
      shown[#shown + 1] = self.dilationW and axes:text(self, 'dilation', 1) or nil
      shown[#shown + 1] = axes:differ(self, 'adj', 0) and axes:text(self, 'adj', 0) or nil
      return ('%s(%s)%s'):format(torch.type(self), table.concat(shown, ', '), self.bias and '' or ' without bias')
   end
   return class
end

-- Torch7 left the unrolled input in `finput`, a patch in each column. We make it only for a script that looks.
local last_inputs = setmetatable({}, {__mode = 'k'})

local function unrolled(self, x)
   local stride, pad = geometry(self, spatial)
   local padded = K.pad(x.new(), x:dim() == 3 and x:unsqueeze(1) or x, pad, pad, 'zero')
   local patches = padded:unfold(3, self.kH, stride[1]):unfold(4, self.kW, stride[2]):permute(1, 2, 5, 6, 3, 4)
   local columns = patches:contiguous():view(patches:size(1), -1, patches:size(5) * patches:size(6))
   return x:dim() == 3 and columns[1] or columns
end

local function offer_finput(class)
   local clearState, updateOutput = class.clearState, class.updateOutput

   function class:updateOutput(input)
      last_inputs[self], self.finput = input, nil
      return updateOutput(self, input)
   end

   function class:clearState()
      last_inputs[self] = last_inputs[self] and self.weight.new()
      return clearState(self)
   end

   function class:__index__(key)
      local input = (key == 'finput' or key == 'fgradInput') and last_inputs[self]
      if not input then return false end
      local is_intact = key == 'finput' and self.output:dim() > 0 and input:dim() == self.output:dim()
      self[key] = is_intact and unrolled(self, input) or self.weight.new()
      return self[key], true
   end
end

local PLANAR = 'nInputPlane, nOutputPlane, kW, kH, dW=1, dH=1, padW=0, '
local CUBIC = 'nInputPlane, nOutputPlane, kT, kW, kH, dT=1, dW=1, dH=1, padT=0, '

local function with_filters(shape)
   return function(self) define.parameters(self, shape(self), {self.nOutputPlane}) end
end

local create_planar = with_filters(function(self) return {self.nOutputPlane, self.nInputPlane, self.kH, self.kW} end)

offer_finput(convolution('nn.SpatialConvolution', spatial, PLANAR .. 'padH=padW', {finish = create_planar}))

offer_finput(convolution('nn.SpatialConvolutionMM', spatial, PLANAR .. 'padH=padW', {
   finish = with_filters(function(self) return {self.nOutputPlane, self.nInputPlane * self.kH * self.kW} end),
}))

convolution('nn.SpatialDilatedConvolution', spatial, PLANAR .. 'padH=padW, dilationW=1, dilationH=1', {
   parent = 'nn.SpatialConvolution', finish = create_planar,
})

convolution('nn.VolumetricConvolution', volumetric, CUBIC .. 'padW=padT, padH=padW', {
   finish = with_filters(function(self) return {self.nOutputPlane, self.nInputPlane, self.kT, self.kH, self.kW} end),
})

-- The transposed convolution. Its input may be {x, target}, where the size of the target decides the adjustment.
local function full_convolution(name, axes, fields)
   local class = convolution(name, axes, fields, {finish = with_filters(function(self)
      local strides = axes:sizes(self, 'd')
      for i, extra in ipairs(axes:sizes(self, 'adj')) do
         if extra >= strides[i] then fail('adj%s must be smaller than d%s', axes[i], axes[i]) end
      end
      self.ones = torch.Tensor()
      return {self.nInputPlane, self.nOutputPlane, unpack(axes:sizes(self, 'k'))}
   end)})

   function class:updateOutput(input)
      local adjustment = axes:sizes(self, 'adj', 0)
      if type(input) == 'table' then
         local target, stride, pad = input[2], geometry(self, axes)
         for i, kernel in ipairs(axes:sizes(self, 'k')) do
            adjustment[i] = (target:size(target:dim() - #axes + i) + 2 * pad[i] - kernel) % stride[i]
         end
         input = input[1]
      end
      return K.full_conv(buffer(self, 'output', input), input, self.weight, self.bias, adjustment, geometry(self, axes))
   end

   function class:updateGradInput(input, gradOutput)
      if not self.gradInput then return end
      local holder, key = self, 'gradInput'
      if type(input) == 'table' then
         local target = input[2]
         holder, key = buffers.list(self, 'gradInput'), 1
         holder[2] = target.new(torch.LongStorage(target:dim()):fill(1)):expandAs(target)
      end
      K.conv(buffer(holder, key, gradOutput), gradOutput, self.weight, nil, geometry(self, axes))
      return self.gradInput
   end

   function class:accGradParameters(input, gradOutput, scale)
      accumulate(self, axes, type(input) == 'table' and input[1] or input, gradOutput, scale, true)
   end
   return class
end

full_convolution('nn.SpatialFullConvolution', spatial, PLANAR .. 'padH=0, adjW=0, adjH=0')

local VolumetricFull =
   full_convolution('nn.VolumetricFullConvolution', volumetric, CUBIC .. 'padW=0, padH=0, adjT=0, adjW=0, adjH=0')

-- Files from before `adjW` keep the output planes first, and call the padding `pW`.
function VolumetricFull:read(file)
   Module.read(self, file)
   if self.adjW then return end
   for _, axis in ipairs(volumetric) do
      self['adj' .. axis], self['pad' .. axis] = 0, self['pad' .. axis] or self['p' .. axis]
   end
   for _, name in ipairs{'weight', 'gradWeight'} do
      if self[name] and self[name]:dim() > 1 then self[name] = self[name]:transpose(1, 2):contiguous() end
   end
end

-- A sequence has a frame in each row, so the kernels get it transposed.

local Temporal = define.layer('nn.TemporalConvolution', 'inputFrameSize, outputFrameSize, kW, dW=1', {
   finish = function(self)
      define.parameters(self, {self.outputFrameSize, self.inputFrameSize * self.kW}, {self.outputFrameSize})
   end,
})
Temporal.reset = define.uniform_reset(function(self) return self.kW * self.inputFrameSize end)
Temporal.noBias = define.no_bias

local function by_feature(x) return x:transpose(x:dim() - 1, x:dim()) end
local function frame_filters(self, weight) return by_feature(weight:view(self.outputFrameSize, self.kW, -1)) end

function Temporal:updateOutput(input)
   local output =
      K.conv(input.new(), by_feature(input), frame_filters(self, self.weight), self.bias, {self.dW}, {0}, {1}, 1)
   return buffers.copy(self, 'output', by_feature(output))
end

function Temporal:updateGradInput(input, gradOutput)
   if not self.gradInput then return end
   local frames, weight = {input:size(input:dim() - 1)}, frame_filters(self, self.weight)
   local gradInput = K.conv_input_grad(input.new(), by_feature(gradOutput), weight, frames, {self.dW}, {0}, {1}, 1)
   return buffers.copy(self, 'gradInput', by_feature(gradInput))
end

function Temporal:accGradParameters(input, gradOutput, scale)
   K.conv_accumulate(frame_filters(self, self.gradWeight), self.bias and self.gradBias, by_feature(input),
      by_feature(gradOutput), scale or 1, {self.dW}, {0}, {1}, 1, false)
end
