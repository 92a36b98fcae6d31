-- The cudnn package.
require 'cunn'
require 'nn._layers.cudnn'

cudnn = require('nn._core.classes').packages.cudnn
cudnn.benchmark, cudnn.fastest, cudnn.verbose, cudnn.version = false, false, false, 5110

local CONVERTIBLE = {}
for name in ([[BatchNormalization LogSoftMax ReLU Sigmoid SoftMax SpatialAveragePooling SpatialBatchNormalization
   SpatialConvolution SpatialCrossMapLRN SpatialFullConvolution SpatialMaxPooling Tanh VolumetricAveragePooling
   VolumetricBatchNormalization VolumetricConvolution VolumetricFullConvolution VolumetricMaxPooling]]):gmatch('%a+') do
   CONVERTIBLE['nn.' .. name], CONVERTIBLE['cudnn.' .. name] = name, name
end
CONVERTIBLE['nn.SpatialConvolutionMM'] = 'SpatialConvolution'

-- What nn's layers need, and cudnn's never saved.
local NN_FIELDS = {ReLU = {threshold = 0, val = 0}, SpatialAveragePooling = {divide = true, count_include_pad = true}}

-- Puts a layer of `destination`, which is nn or cudnn, in the place of each of the other's. They share their tensors.
function cudnn.convert(model, destination, is_excluded)
   local prefix = destination == nn and 'nn.' or 'cudnn.'
   return model:replace(function(layer)
      local name = CONVERTIBLE[torch.type(layer)]
      if not name or torch.type(layer):sub(1, #prefix) == prefix or is_excluded and is_excluded(layer) then
         return layer
      end
      local twin = {}
      for _, fields in ipairs{NN_FIELDS[name] or {}, layer} do
         for key, value in pairs(fields) do twin[key] = value end
      end
      return torch.setmetatable(twin, prefix .. name)
   end)
end

-- The recurrent layers are born on the device.
local RECURRENT = {RNN = true, RNNReLU = true, RNNTanh = true, LSTM = true, BLSTM = true, GRU = true, BGRU = true}
local package_meta = getmetatable(cudnn)

function package_meta.__newindex(_, name, constructor)
   rawset(cudnn, name, constructor)
   if not RECURRENT[name] then return end
   local meta = debug.getmetatable(constructor)
   local new = meta.__new
   function meta.__new(...) return new(...):cuda() end
end

return cudnn
