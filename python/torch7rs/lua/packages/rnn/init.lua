-- Our versions of rnn's layers, for scripts that build or run them. The real rnn on LUA_PATH is loaded instead.
local real = package.searchpath('rnn', package.path)
if real then return dofile(real) end

require 'dpnn'
require('nn._core.classes').shows_recurrent = true

for _, method in ipairs{'forget', 'remember'} do
   nn.Module[method] = function(self, ...)
      for _, module in ipairs(self.modules or {}) do module[method](module, ...) end
      return self
   end
end

return nn
