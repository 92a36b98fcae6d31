-- x.THNN: the C kernels' interface, for other packages' layers. Each function runs one pass of our layer, on a
-- temporary object whose fields are the arguments.
local ffi = require 'ffi'
local python = require 'torch._python'
local registry = require('torch._class').registry
local structs = require 'torch._tensor.structs'

local class_of, fail = python.engine.class_of, python.fail

local THNN = {NULL = ffi.NULL, kernels = {}}

function THNN.optionalTensor(tensor) return tensor and tensor:cdata() or THNN.NULL end
function THNN.getState() return THNN.NULL end

-- For each kernel, the arguments of updateOutput, updateGradInput and accGradParameters: the layer's fields, `x` for
-- the input, `g` for gradOutput, `t` for the target, `s` for the scale, and `_` for what we have no use for. The class
-- has the kernel's name unless one is given.
local WINDOW, CUBE = ' kW kH dW dH padW padH', ' kT kW kH dT dW dH padT padW padH'

local function pointwise(fields) return {'x output ' .. fields, 'x g gradInput ' .. fields} end
local function from_output(fields) return {'x output ' .. fields, 'x g gradInput output ' .. fields} end
local function loss(fields) return {'x t loss sizeAverage ' .. fields, 'x t gradInput sizeAverage ' .. fields} end
local function as(class, passes) return {class = class, unpack(passes)} end

local function convolution(forward, backward, accumulate, window)
   return {
      'x output weight bias ' .. forward .. window, 'x g gradInput weight ' .. backward .. window,
      'x g gradWeight gradBias ' .. accumulate .. window .. ' s',
   }
end

local KERNELS = {
   Abs = pointwise '', Square = pointwise '', LogSigmoid = pointwise '_',
   Sqrt = {'x output eps', 'x g gradInput output'},
   Tanh = from_output '', Sigmoid = from_output '', SoftMax = from_output '', LogSoftMax = from_output '',
   ELU = from_output 'alpha inplace', SoftPlus = from_output 'beta threshold',
   Threshold = pointwise 'threshold val inplace', LeakyReLU = pointwise 'negval inplace',
   HardTanh = pointwise 'min_val max_val inplace', HardShrink = pointwise 'lambda', SoftShrink = pointwise 'lambda',
   RReLU = pointwise 'noise lower upper train inplace', GatedLinear = as('GatedLinearUnit', pointwise 'dim'),
   PReLU = {'x output weight nOutputPlane', 'x g gradInput weight nOutputPlane',
      'x g _ weight gradWeight _ _ nOutputPlane s'},
   Linear = {'x output weight bias', 'x g gradInput weight', 'x g _ weight bias gradWeight gradBias _ s'},
   LookupTable = {[3] = 'x g gradWeight _ _ _ shouldScaleGradByFreq paddingValue s'},
   AbsCriterion = loss '', MSECriterion = loss '', SmoothL1Criterion = loss '', DistKLDivCriterion = loss '',
   SoftMarginCriterion = loss '', MarginCriterion = loss 'margin', MultiMarginCriterion = loss 'p weights margin',
   BCECriterion = loss 'weights', L1Cost = {'x loss', 'x _ gradInput'},
   MultiLabelMarginCriterion = {'x t loss _ sizeAverage', 'x t gradInput _ sizeAverage'},
   ClassNLLCriterion = loss 'weights total_weight_tensor ignoreIndex',
   SpatialClassNLLCriterion = loss 'weights total_weight_tensor',
   SpatialConvolutionMM = convolution('_ _', '_ _', '_ _', WINDOW),
   SpatialDilatedConvolution = convolution('_ _', '_', '_ _', WINDOW .. ' dilationW dilationH'),
   SpatialFullConvolution = convolution('_ _', '_', '_ _', WINDOW .. ' adjW adjH'),
   VolumetricConvolutionMM = as('VolumetricConvolution', convolution('_', '_ _', '_', CUBE)),
   TemporalConvolution = convolution('', '', '', 'kW dW'),
   SpatialMaxPooling = pointwise('indices' .. WINDOW .. ' ceil_mode'),
   SpatialDilatedMaxPooling = pointwise('indices' .. WINDOW .. ' dilationW dilationH ceil_mode'),
   VolumetricMaxPooling = pointwise('indices' .. CUBE .. ' ceil_mode'),
   SpatialAveragePooling = pointwise(WINDOW .. ' ceil_mode count_include_pad'),
   VolumetricAveragePooling = pointwise(CUBE .. ' ceil_mode count_include_pad'),
   SpatialAdaptiveMaxPooling = pointwise 'indices W H', TemporalMaxPooling = pointwise 'indices kW dW',
   SpatialAdaptiveAveragePooling = pointwise 'W H', SpatialSubSampling = convolution('', '', '', 'kW kH dW dH'),
   SpatialReflectionPadding = pointwise 'pad_l pad_r pad_t pad_b',
   SpatialReplicationPadding = pointwise 'pad_l pad_r pad_t pad_b',
   VolumetricReplicationPadding = pointwise 'pleft pright ptop pbottom pfront pback',
   SpatialUpSamplingNearest = pointwise 'scale_factor', SpatialUpSamplingBilinear = {'x output oheight owidth'},
   BatchNormalization = {
      'x output weight bias running_mean running_var save_mean save_std train momentum eps',
      backward = 'x g gradInput gradWeight gradBias weight _ _ save_mean save_std train s',
   },
}

local METHODS = {'updateOutput', 'updateGradInput', 'accGradParameters', backward = 'backward'}

local function read_arguments(names, element, ...)
   local fields, given = {divide = true}, {}
   for i, name in ipairs(names) do
      local value = select(i, ...)
      if type(value) == 'cdata' then
         value = value ~= nil and (structs.owner_of(value) or tonumber(value)) or nil
         given[name] = name ~= '_' and class_of(value) and value or nil
      end
      if class_of(value) and not (class_of(value) == element or class_of(value):find('Long') or name == '_') then
         fail('argument %d must be a %s, not a %s', i, element, torch.type(value))
      end
      fields[name] = value
   end
   fields.nDim, fields.bias = fields.x:dim(), fields.bias or fields.gradBias
   fields.weight = fields.weight or fields.gradWeight
   return fields, given
end

-- Ours is taken as it is before any script can patch it, since the patch may well call this kernel.
local function kernel(class_name, method_name, arguments, element)
   local names, method = {}, registry[class_name] and registry[class_name][method_name]
   for name in arguments:gmatch('%S+') do names[#names + 1] = name end
   return function(...)
      method = method or require('nn._core.python').method(class_name, method_name)
      local fields, given = read_arguments(names, element, ...)
      if fields.weights and fields.weights:dim() > 1 then
         fields.t, fields.weights = fields.t:view(-1), torch.reshape(fields.weights, -1)
      end
      local result = method(torch.setmetatable(fields, class_name), fields.x, fields.g or fields.t, fields.s)
      if given.loss then given.loss:fill(result) end
      for name, tensor in pairs(given) do
         if not rawequal(fields[name], tensor) and class_of(fields[name]) then
            tensor:resize(fields[name]:size()):copy(fields[name])
         end
      end
   end
end

for _, element in ipairs{'torch.FloatTensor', 'torch.DoubleTensor'} do
   local kernels = {}
   for name, passes in pairs(KERNELS) do
      for place, method in pairs(METHODS) do
         kernels[name .. '_' .. method] =
            passes[place] and kernel('nn.' .. (passes.class or name), method, passes[place], element)
      end
   end
   THNN.kernels[element], torch.getmetatable(element).THNN = kernels, kernels
end

function THNN.runKernel(name, class, ...)
   local kernels = THNN.kernels[class] or fail('Unsupported tensor type: %s', class)
   return (kernels[name] or fail("Function '%s' not found for tensor type '%s'.", name, class))(...)
end

return THNN
