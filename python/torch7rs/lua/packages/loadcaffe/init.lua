-- Caffe's models as an nn.Sequential of named layers. The structure comes from the binary file, as in the original.
local python = require 'torch._python'
require 'nn'

local host = python.import('formats.caffe')

loadcaffe = {}

local IN_PLACE_IN_CUDNN = {Tanh = true, Sigmoid = true}

local function build(layer, backend)
   local class, arguments = layer.kind, layer.arguments
   local module
   if layer.groups > 1 then -- nn has no groups, and cudnn's layers run anywhere.
      table.insert(arguments, layer.groups)
      module = require('cudnn')[class](unpack(arguments))
   elseif backend == 'cudnn' and cudnn[class] then
      module = cudnn[class](unpack(IN_PLACE_IN_CUDNN[class] and {true} or arguments))
   else
      module = nn[class](unpack(arguments))
   end
   if class == 'View' then module:setNumInputDims(3) end
   if layer.rounds_up then module:ceil() end
   if layer.weight then
      local weight = layer.weight
      local sizes = class == 'Linear' and {1, 1, weight:size(2), weight:size(1)}
         or {weight:size(1), weight:size(2), weight:size(4), weight:size(3)}
      print(('%s: %d %d %d %d'):format(layer.label, unpack(sizes)))
      module.weight:copy(weight)
      if layer.bias then module.bias:copy(layer.bias) else module:noBias() end
   end
   module.name = layer.name
   return module
end

function loadcaffe.load(_, path, backend)
   backend = backend or 'nn'
   if backend ~= 'nn' and backend ~= 'cudnn' then python.fail("the backend is 'nn' or 'cudnn', not %q", backend) end
   if type(path) ~= 'string' then python.fail('loadcaffe.load needs the names of a prototxt and of a caffemodel') end
   require(backend)
   local layers, warnings = host.read(path)
   print('Successfully loaded ' .. path)
   for _, warning in ipairs(warnings) do print(warning) end

   local model = nn.Sequential()
   for _, layer in ipairs(layers) do model:add(build(layer, backend)) end
   return backend == 'cudnn' and model:cuda() or model
end

return loadcaffe
