-- The cunn package. nn's layers take CUDA tensors as they are, so this only gives other packages' layers THNN.
require 'cutorch'
require 'nn'

local kernels = require('nn.THNN').kernels

for name, host_name in pairs{CudaTensor = 'FloatTensor', CudaDoubleTensor = 'DoubleTensor'} do
   kernels['torch.' .. name], torch[name].THNN = torch[host_name].THNN, torch[host_name].THNN
end

return nn
