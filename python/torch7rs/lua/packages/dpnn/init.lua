-- nn has dpnn's layers already, and this adds its most used method. The real dpnn on LUA_PATH is loaded instead.
local real = package.searchpath('dpnn', package.path)
if real then return dofile(real) end

local nn = require 'nn'

local function share(clone, original, names)
   for _, name in ipairs(names) do
      if torch.isTensor(original[name]) then clone[name]:set(original[name]) end
   end
end

-- Unlike Module.share, it leaves the `shared` flags as they are.
function nn.Module:sharedClone(shares_parameters, shares_gradients)
   local whole = self:clone()
   local clones = whole:listModules()
   for i, module in ipairs(self:listModules()) do
      if shares_parameters ~= false then share(clones[i], module, module.dpnn_parameters or {'weight', 'bias'}) end
      if shares_gradients ~= false then
         share(clones[i], module, module.dpnn_gradParameters or {'gradWeight', 'gradBias'})
      end
   end
   return whole
end

return nn
