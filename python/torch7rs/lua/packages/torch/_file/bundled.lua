-- Saving a function of the bundled packages, such as optim.sgd. Torch7's were Lua and went whole. Ours hold on to the
-- engine, so a function that calls them by name goes in their place, and runs in Torch7 too.
local funcinfo = require('jit.util').funcinfo
local registry = require('torch._class').registry

-- Not torch, whose functions were C and could not be saved.
local PACKAGES = {'graph', 'image', 'nn.utils', 'nngraph', 'optim', 'paths', 'sys', 'xlua'}
local EMPTY_BYTECODES = 2 -- The header, and the return.

local function key_of(holder, func)
   for key, value in next, holder or {} do
      if rawequal(value, func) and type(key) == 'string' then return key end
   end
end

-- An expression that gives the function in any state.
local function name_of(func)
   for _, name in ipairs(PACKAGES) do
      local key = type(package.loaded[name]) == 'table' and key_of(package.loaded[name], func)
      if key then return ('(require(%q) and %s)[%q]'):format(name:match('^%a+'), name, key) end
   end
   for name, class in next, registry do
      local key = rawequal(registry[class], name) and type(class) == 'table' and not name:find('^torch%.')
         and key_of(class, func)
      if key then return ('torch.getmetatable(%q)[%q]'):format(name, key) end
   end
end

-- The function to save for `func`, or nil if it has no public name. An empty one stays so, since it freezes a layer.
return function(func)
   local name = name_of(func)
   if not name then return nil end
   return loadstring(funcinfo(func).bytecodes == EMPTY_BYTECODES and '' or 'return ' .. name .. '(...)', '=' .. name)
end
