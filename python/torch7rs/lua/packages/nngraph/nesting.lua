-- Operations on a tensor, or on each tensor in nested tables.
local buffers = require 'nn._core.buffers'

local nesting = {}

function nesting.cloneNested(value) return buffers.copy({}, 1, value) end
function nesting.fillNested(value, number) nn.utils.recursiveFill(value, number) end
function nesting.resizeNestedAs(target, source) nn.utils.recursiveResizeAs(target, source) end
function nesting.addNestedTo(target, source) buffers.add({target}, 1, source) end

function nesting.copyNested(target, source)
   if torch.isTensor(target) then return target:copy(source) end
   for key, item in pairs(target) do
      nesting.copyNested(item, assert(source[key], 'a key is missing from the source'))
   end
end

return nesting
