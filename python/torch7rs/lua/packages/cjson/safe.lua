-- cjson, with an `encode` and a `decode` that give nil and a message instead of raising an error.
local function guarded(convert)
   return function(value)
      local ok, result = pcall(convert, value)
      if ok then return result end
      return nil, result
   end
end

local function new()
   local module = require('cjson._module')()
   module.encode, module.decode, module.new = guarded(module.encode), guarded(module.decode), new
   return module
end

return new()
