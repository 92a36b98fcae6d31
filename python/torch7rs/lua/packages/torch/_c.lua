-- Compiled modules and rocks: what they link to, where `require` finds them, and Lua's half of luaT.
local classes = require 'torch._class'
local ffi = require 'ffi'
local python = require 'torch._python'

local fail, host, torch = python.fail, python.import('rocks'), package.loaded.torch

local c = {helpers = {find = classes.find, newmetatable = torch.newmetatable}}
classes.registry['torch7rs.luaT'] = c.helpers

function c.to_address(pointer)
   if type(pointer) == 'cdata' then return tonumber(ffi.cast('intptr_t', pointer)) end
   return type(pointer) == 'number' and pointer or fail('an address must be a number or cdata, not %s', type(pointer))
end

if ffi.os == 'Windows' then
   function c.held_address() end
   function c.push() fail('classes of C are not supported on Windows') end
else
   -- Python opened the engine privately. This makes its functions visible to modules, and to ffi.C.
   assert(package.loadlib(host.engine_file, '*'))
   c.held_address = assert(package.loadlib(host.engine_file, 'luaT_lua_pointer'))
   c.push = assert(package.loadlib(host.engine_file, 'luaT_lua_pushudata'))
end

local load_library = ffi.load
function ffi.load(name, ...)
   if name ~= 'TH' and name ~= 'luaT' then return load_library(name, ...) end
   return ffi.os ~= 'Windows' and ffi.C or fail('the C library %s needs Linux or macOS. On Windows, use WSL', name)
end

package.path, package.cpath = host.search_paths(package.path, package.cpath)

-- A package that finds cutorch asks for its CUDA library, libcuNAME. Our CUDA tensors are host tensors, so the
-- functions that libNAME has given the host's classes serve in its place.
local function share_with_cuda_classes()
   for name in pairs(python.engine.metatables) do
      local class = classes.registry[name]
      local twin = class and rawget(class, '__cuda')
      for key, value in pairs(twin and class or {}) do
         if key ~= '__cuda' and rawget(twin, key) == nil then rawset(twin, key, value) end
      end
   end
end

table.insert(package.loaders, function(name)
   if name:find('^libcu') and package.loaded['lib' .. name:sub(6)] then return share_with_cuda_classes end
end)

-- The modules whose rock has another name.
local ROCKS = {
   json = 'luajson', mime = 'luasocket', pl = 'penlight', posix = 'luaposix',
   socket = 'luasocket', ssl = 'luasec', stn = 'stnbhwd', utf8 = 'luautf8', zlib = 'lua-zlib',
}

-- It finds nothing, and adds a line to the message of `require`.
table.insert(package.loaders, function(name)
   local root = name:match('^[%w_][%w_-]*')
   if not root or ffi.os == 'Windows' or root ~= name and package.loaded[root] then return nil end
   return ('\n\tif it is a rock, install it with: torch7rs rocks install %s'):format(ROCKS[root] or root:lower())
end)

return c
