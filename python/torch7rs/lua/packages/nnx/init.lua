-- nn has nnx's common layers already, and the others say that they are absent. The real nnx on LUA_PATH loads instead.
local real = package.searchpath('nnx', package.path)
if real then return dofile(real) end

local errors = require 'torch._errors'

require 'xlua'
require 'nn'

nnx = {}

for name in ([[Balance DataList DataSet DataSetLabelMe DataSetSamplingPascal DistMarginCriterion
   DistNLLCriterion FunctionWrapper PixelSort Probe PullTable PushTable QDRiemaNNLinear
   SoftMaxForest SoftMaxTree SpatialFovea SpatialGraph SpatialMatching SpatialPyramid
   SpatialRadialMatching SpatialRecursiveFovea SuperCriterion Tic Toc TreeNLLCriterion]]):gmatch('%a+') do
   nn[name] = nn[name] or function() errors.refuse(('nn.%s is not bundled: install the nnx rock'):format(name)) end
end

return nnx
