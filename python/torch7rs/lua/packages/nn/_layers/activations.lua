-- The layers that work element by element, and the softmaxes.
local buffer = require('nn._core.buffers').tensor
local define = require 'nn._layers.define'
local python = require 'torch._python'

local fail, F, K, T = python.fail, python.engine.functions, python.engine.kernels, python.engine.tensor_methods
local rawget, set = rawget, T.set

-- `forward(self, result, input)` and `backward(self, result, input, gradOutput)` fill their result, which in place is
-- their last argument.
local function activation(name, fields, forward, backward, options)
   local class = define.layer(name, fields, options)

   function class:updateOutput(input)
      local output = buffer(self, 'output', input)
      if rawget(self, 'inplace') then return set(output, forward(self, input, input)) end
      forward(self, output, input)
      return output
   end

   function class:updateGradInput(input, gradOutput)
      local gradInput = buffer(self, 'gradInput', gradOutput)
      if rawget(self, 'inplace') then return set(gradInput, backward(self, gradOutput, input, gradOutput)) end
      backward(self, gradInput, input, gradOutput)
      return gradInput
   end
   return class
end

local function applying(kernel) return function(_, result, x) return kernel(result, x) end end
local function from_input(kernel) return function(_, result, x, g) return kernel(result, x, g) end end
local function from_output(kernel) return function(self, result, _, g) return kernel(result, self.output, g) end end

local function check_flag(self)
   if type(self.inplace) ~= 'boolean' then fail('in-place flag must be boolean') end
end

activation('nn.Tanh', nil, applying(F.tanh), from_output(K.tanh_grad))
activation('nn.Sigmoid', nil, applying(F.sigmoid), from_output(K.sigmoid_grad))
activation('nn.Abs', nil, applying(F.abs), from_input(K.abs_grad))
activation('nn.Sqrt', 'eps=0', applying(F.sqrt), from_output(K.sqrt_grad)) -- Torch7 never used eps either.
activation('nn.Exp', nil, applying(F.exp), from_output(F.cmul))
activation('nn.Log', nil, applying(F.log), function(_, result, x, g) return F.cdiv(result, g, x) end)

activation('nn.Square', nil,
   function(_, result, x) return F.cmul(result, x, x) end,
   function(_, result, x, g) return T.mul(F.cmul(result, x, g), 2) end)

activation('nn.Power', 'pow',
   function(self, result, x) return F.pow(result, x, self.pow) end,
   function(self, result, x, g) return T.mul(T.cmul(F.pow(result, x, self.pow - 1), g), self.pow) end)

-- In place, these two put the input back as they go backward.

activation('nn.MulConstant', 'constant_scalar, inplace=false',
   function(self, result, x) return F.mul(result, x, self.constant_scalar) end,
   function(self, result, x, g)
      if self.inplace then T.div(x, self.constant_scalar) end
      return F.mul(result, g, self.constant_scalar)
   end, {finish = check_flag})

local function addend(self, x)
   local constant = self.constant_scalar
   return torch.isTensor(constant) and x:dim() == 2 and constant:view(1, -1):expandAs(x) or constant
end

activation('nn.AddConstant', 'constant_scalar, inplace=false',
   function(self, result, x) return F.add(result, x, addend(self, x)) end,
   function(self, result, x, g)
      if self.inplace then T.csub(x, addend(self, x)) end
      return T.copy(T.resizeAs(result, g), g)
   end, {finish = check_flag})

-- Rectifiers

local Threshold = activation('nn.Threshold', 'threshold=1e-6, val=0, inplace=false',
   function(self, result, x)
      if rawget(self, 'inplace') then self:validateParameters() end
      return K.step(result, x, self.threshold or 0, self.val or 0, x)
   end,
   function(self, result, x, g) return K.step(result, x, self.threshold or 0, 0, g) end,
   {finish = function(self) check_flag(self); self:validateParameters() end})

function Threshold:validateParameters()
   if self.inplace and (self.val or 0) > (self.threshold or 0) then
      fail('in-place processing requires value (%s) not exceed threshold (%s)', self.val, self.threshold)
   end
end

local ReLU = define.layer('nn.ReLU', nil, {parent = 'nn.Threshold'})
function ReLU:__init(inplace) Threshold.__init(self, 0, 0, inplace) end

-- waifu2x had a class of this name first, which its files still hold.
local function leak_of(self) return self.negval or self.negative_scale end

local LeakyReLU = activation('nn.LeakyReLU', 'negval=0.01, inplace=false',
   function(self, result, x) return K.leak(result, x, x, leak_of(self)) end,
   function(self, result, x, g) return K.leak(result, x, g, leak_of(self)) end,
   {finish = function(self)
      self.negval = tonumber(self.negval) or 0.01 -- Torch7 accepts a lone flag, and ignores it.
      self.inplace = self.inplace and self.negval >= 0 -- A negative slope erases the sign that backward reads.
   end})

function LeakyReLU:__tostring__() return ('%s(%g)'):format(torch.type(self), leak_of(self)) end

local ELU = activation('nn.ELU', 'alpha=1, inplace=false',
   function(self, result, x) return K.elu(result, x, self.alpha) end,
   function(self, result, _, g) return K.elu_grad(result, self.output, g, self.alpha) end, {finish = check_flag})

function ELU:__tostring__() return ('%s (alpha:%f)'):format(torch.type(self), self.alpha) end

local function clipping(name, fields, bounds)
   return activation(name, fields,
      function(self, result, x) return F.clamp(result, x, bounds(self)) end,
      function(self, result, x, g) return K.clamp_grad(result, x, g, bounds(self)) end,
      {finish = function(self)
         check_flag(self)
         local low, high = bounds(self)
         if high <= low then fail('max_value must be larger than min_value') end
      end})
end

clipping('nn.HardTanh', 'min_val=-1, max_val=1, inplace=false', function(self)
   return self.min_val or -1, self.max_val or 1
end)
clipping('nn.ReLU6', 'inplace=false', function() return 0, 6 end)
clipping('cudnn.ClippedReLU', 'ceiling, inplace=false', function(self) return 0, self.ceiling end)
define.layer('nn.Clamp', nil, {parent = 'nn.HardTanh'})

-- The slopes, shaped so that they expand to `x`.
local function slopes(self, x)
   local shape = torch.LongStorage(x:dim()):fill(1)
   if (self.nOutputPlane or 0) > 0 then shape[math.min(2, x:dim())] = self.nOutputPlane end
   return self.weight:view(shape)
end

local function leak_by_plane(self, result, x, values)
   return K.leak(result, x, values or x, slopes(self, x):expandAs(x))
end

local PReLU = activation('nn.PReLU', 'nOutputPlane=0', leak_by_plane, leak_by_plane, {finish = function(self)
   define.parameters(self, {math.max(self.nOutputPlane, 1)})
   self.weight:fill(0.25)
end})

function PReLU:accGradParameters(input, gradOutput, scale)
   local count = self.weight:nElement()
   local shape = torch.LongStorage{count > 1 and input:dim() > 1 and input:size(1) or 1, count, -1}
   local negative = F.cmin(input, 0):view(shape)
   self.gradWeight:add(scale or 1,
      K.channel_dot(input.new(), gradOutput:contiguous():view(shape), negative, input.new(count)))
end

-- Samples have 1 or 3 dimensions, and batches 2 or 4.
local function classes_of(x)
   local dims = T.dim(x)
   return dims >= 1 and dims <= 4 and 2 - dims % 2 or fail('1D, 2D, 3D or 4D tensor expected, not %dD', dims)
end

for name, log in pairs{SoftMax = false, SpatialSoftMax = false, LogSoftMax = true, SpatialLogSoftMax = true} do
   activation('nn.' .. name, nil,
      function(_, result, x) return K.softmax(result, x, classes_of(x), log) end,
      function(self, result, x, g)
         local y = self.output
         return K.softmax_grad(result, y, T.isSameSizeAs(g, y) and g or F.reshape(g, y:size()), classes_of(x), log)
      end)
end
