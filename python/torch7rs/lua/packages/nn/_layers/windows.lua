-- The fields of a window, such as kW and kH, as the kernels take them and as Torch7 prints them.
local python = require 'torch._python'

local fail, T = python.fail, python.engine.tensor_methods

local Axes = {}
Axes.__index = Axes

-- The kernels want the outermost dimension first, and Torch7's arguments have the width before the height.
local windows = {
   spatial = setmetatable({'H', 'W', shown = {'W', 'H'}}, Axes),
   volumetric = setmetatable({'T', 'H', 'W', shown = {'T', 'W', 'H'}}, Axes),
}

function Axes:sizes(layer, prefix, default)
   local sizes = {}
   for i, axis in ipairs(self) do sizes[i] = rawget(layer, prefix .. axis) or default end
   return sizes
end

function Axes:text(layer, prefix, default, separator)
   local sizes = Axes.sizes(self.shown, layer, prefix, default)
   for i, size in ipairs(sizes) do sizes[i] = ('%d'):format(size) end
   return table.concat(sizes, separator or ',')
end

function Axes:differ(layer, prefix, default)
   return self:text(layer, prefix, default) ~= self:text({}, prefix, default)
end

-- The sizes of the planes of a sample or a batch.
function Axes:extent(x)
   local dims, sizes = T.dim(x), {}
   if dims ~= #self + 1 and dims ~= #self + 2 then
      fail('%dD or %dD (batch mode) tensor expected, not %dD', #self + 1, #self + 2, dims)
   end
   for i = 1, #self do sizes[i] = T.size(x, dims - #self + i) end
   return sizes
end

return windows
