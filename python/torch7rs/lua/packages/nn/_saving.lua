-- The `read` and `write` methods of modules.
local binding = require 'nn._binding'
local fail = require('torch._python').fail

local Module = torch.getmetatable('nn.Module')

-- These two are for a script's `parent.read(self, file)`. They are callable tables because the codec calls only
-- functions, and handles plain fields better by itself: without recursion, however deep the model.
local function callable(method)
   return setmetatable({}, {__call = function(_, ...) return method(...) end})
end

Module.read = callable(function(self, file)
   local fields = file:readObject()
   if type(fields) ~= 'table' then fail('cannot load a %s from a %s', torch.type(self), torch.type(fields)) end
   for key, value in pairs(fields) do rawset(self, key, value) end
end)

Module.write = callable(function(self, file)
   local fields = {}
   for key, value in pairs(self) do fields[key] = value end
   file:writeObject(fields)
end)

local GPU = torch.getmetatable('nn.GPU')

function GPU:read(file)
   file:readObject() -- a header, which repeats two of the fields
   Module.read(self, file)
end

function GPU:write(file)
   file:writeObject{self._type, self.device}
   Module.write(self, file)
end

-- A Lua object is saved under its class's present version, so an old one has to be brought up to it.
for _, name in ipairs{'nn.BatchNormalization', 'nn.SpatialBatchNormalization', 'nn.VolumetricBatchNormalization'} do
   local running_variance = binding.method(name, '_running_variance')
   torch.getmetatable(name).read = function(self, file, version)
      Module.read(self, file)
      if version < 2 and self.running_std then
         self.running_var = nil
         self.running_var, self.running_std = running_variance(self), nil
      end
   end
end
