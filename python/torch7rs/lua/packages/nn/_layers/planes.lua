-- The layers that pool, pad and enlarge each plane by itself.
local buffers = require 'nn._core.buffers'
local define = require 'nn._layers.define'
local python = require 'torch._python'
local windows = require 'nn._layers.windows'

local fail, K = python.fail, python.engine.kernels
local buffer, spatial, volumetric = buffers.tensor, windows.spatial, windows.volumetric

local function pooling(name, axes, fields, options)
   local class = define.layer(name, fields, options)
   class.ceil, class.floor = define.setter('ceil_mode', true), define.setter('ceil_mode', false)

   function class:__tostring__()
      local shown = {axes:text(self, 'k', nil, 'x'), axes:text(self, 'd')}
      shown[#shown + 1] = axes:differ(self, 'pad', 0) and axes:text(self, 'pad', 0) or nil
      shown[#shown + 1] = self.dilationW and axes:text(self, 'dilation', 1) or nil
      return ('%s(%s)'):format(torch.type(self), table.concat(shown, ', '))
   end
   return class
end

local EXTENT_FIELDS = {T = 'itime', H = 'iheight', W = 'iwidth'}

local function max_pooling(name, axes, fields, parent, version)
   local class = pooling(name, axes, fields, {
      parent = parent, version = version, buffers = {'indices'},
      finish = function(self) self.ceil_mode, self.indices = false, torch.LongTensor() end,
   })

   function class:updateOutput(input)
      for i, size in ipairs(axes:extent(input)) do self[EXTENT_FIELDS[axes[i]]] = size end
      return (K.max_pool(buffer(self, 'output', input), buffers.indices(self, 'indices', input), input,
         axes:sizes(self, 'k'), axes:sizes(self, 'd'), axes:sizes(self, 'pad', 0), axes:sizes(self, 'dilation', 1),
         self.ceil_mode or false))
   end

   function class:updateGradInput(input, gradOutput)
      local indices = self.indices or fail('the max pooling must run forward first')
      return K.unpool(buffer(self, 'gradInput', gradOutput), gradOutput, indices:long(), axes:extent(input))
   end

   function class:empty() self:clearState() end
end

local PLANAR = 'kW, kH, dW=kW, dH=kH, padW=0, padH=0'
local CUBIC = 'kT, kW, kH, dT=kT, dW=kW, dH=kH, padT=0, padW=0, padH=0'

max_pooling('nn.SpatialMaxPooling', spatial, PLANAR)
max_pooling('nn.SpatialDilatedMaxPooling', spatial, PLANAR .. ', dilationW=1, dilationH=1', 'nn.SpatialMaxPooling')
max_pooling('nn.VolumetricMaxPooling', volumetric, CUBIC, nil, 2)

local function average_pooling(name, axes, fields)
   local class = pooling(name, axes, fields, {finish = function(self)
      self.ceil_mode, self.count_include_pad, self.divide = false, true, true
   end})
   class.setCountIncludePad = define.setter('count_include_pad', true)
   class.setCountExcludePad = define.setter('count_include_pad', false)

   local function window(self)
      local divisor = self.count_include_pad == false and 'inside' or 'padded'
      return axes:sizes(self, 'k'), axes:sizes(self, 'd'), axes:sizes(self, 'pad', 0), self.ceil_mode or false, divisor
   end

   local function scaled(self, mean) return self.divide and mean or mean:mul(self.kW * self.kH) end

   function class:updateOutput(input)
      return scaled(self, K.avg_pool(buffer(self, 'output', input), input, window(self)))
   end

   function class:updateGradInput(input, gradOutput)
      if not self.gradInput then return end
      local gradInput = buffer(self, 'gradInput', gradOutput)
      return scaled(self, K.avg_pool_grad(gradInput, gradOutput, axes:extent(input), window(self)))
   end
   return class
end

-- Before `divide` existed, the spatial layer summed. The volumetric one always averaged.
average_pooling('nn.SpatialAveragePooling', spatial, 'kW, kH, dW=1, dH=1, padW=0, padH=0')
average_pooling('nn.VolumetricAveragePooling', volumetric, CUBIC).divide = true

for name, mode in pairs{Zero = 'zero', Reflection = 'reflect', Replication = 'replicate'} do
   local class = define.layer('nn.Spatial' .. name .. 'Padding', 'pad_l, pad_r=pad_l, pad_t=pad_l, pad_b=pad_l')

   local function margins(self) return {self.pad_t, self.pad_l}, {self.pad_b, self.pad_r}, mode end

   function class:updateOutput(input) return K.pad(buffer(self, 'output', input), input, margins(self)) end

   function class:updateGradInput(input, gradOutput)
      local gradInput = K.pad_grad(buffer(self, 'gradInput', gradOutput), gradOutput, margins(self))
      return gradInput:isSameSizeAs(input) and gradInput or fail('input and gradOutput must be compatible in size')
   end

   function class:__tostring__()
      return ('%s(l=%d, r=%d, t=%d, b=%d)'):format(torch.type(self), self.pad_l, self.pad_r, self.pad_t, self.pad_b)
   end
end

local function upsampling(name, mode)
   local class = define.layer(name, 'scale_factor', {finish = function(self, scale)
      if type(scale) == 'table' then
         self.scale_factor, self.oheight, self.owidth = nil, scale.oheight, scale.owidth
      elseif self.scale_factor < 1 or self.scale_factor % 1 ~= 0 then
         fail('scale_factor must be a whole number from 1, not %s', scale)
      end
      self.inputSize, self.outputSize = torch.LongStorage(4), torch.LongStorage(4)
   end})

   function class:updateOutput(input)
      local scale, size = self.scale_factor, spatial:extent(input)
      size = scale and {size[1] * scale, size[2] * scale} or {self.oheight, self.owidth}
      return K.resample(buffer(self, 'output', input), input, size, mode)
   end

   function class:updateGradInput(input, gradOutput)
      return K.resample_grad(buffer(self, 'gradInput', gradOutput), gradOutput, spatial:extent(input), mode)
   end
   return class
end

upsampling('nn.SpatialUpSamplingNearest', 'nearest')

upsampling('nn.SpatialUpSamplingBilinear', 'linear').__tostring__ = function(self)
   return ('%s(%s)'):format(torch.type(self), self.scale_factor or self.oheight .. ', ' .. self.owidth)
end
