-- Joining tensors along a dimension, and cutting the gradient up again.
local buffers = require 'nn._core.buffers'
local engine = require('torch._python').engine

local cat, narrow, size = engine.functions.cat, engine.tensor_methods.narrow, engine.tensor_methods.size

local joining = {}

-- Refills the layer's output, to whose type the parts are converted.
function joining.join(layer, parts, dim)
   local output = torch.isTensor(layer.output) and layer.output or buffers.tensor(layer, 'output', parts[1])
   local converted = {}
   for i = 1, #parts do
      converted[i] = getmetatable(parts[i]) == getmetatable(output) and parts[i] or parts[i]:typeAs(output)
   end
   size(converted[1], dim) -- cat would add the dimension if it were missing.
   return cat(output, converted, dim)
end

-- The views of `whole` where the parts lie.
function joining.split(whole, parts, dim)
   local views, offset = {}, 1
   for i = 1, #parts do
      local length = size(parts[i], dim)
      views[i], offset = narrow(whole, dim, offset, length), offset + length
   end
   return views
end

return joining
