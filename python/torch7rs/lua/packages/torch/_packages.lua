-- Finding a script's other files, and explaining the packages that cannot be loaded.
local python = require 'torch._python'

local torch = package.loaded.torch

local UNAVAILABLE = {
   ['needs a GPU, and torch7rs runs on the CPU only'] = 'clnn cltorch cunnx fbcunn nccl',
   ["is compiled against Torch7's C API, which torch7rs does not have"] =
      'audio hdf5 image libtorch loadcaffe matio mattorch nnx qt signal',
}

table.insert(package.loaders, 2, function(name)
   local root = name:match('^[^.]*')
   for reason, packages in pairs(UNAVAILABLE) do
      if (' ' .. packages .. ' '):find(' ' .. root .. ' ', 1, true) then
         return ("\n\t'%s' is unavailable: it %s"):format(root, reason)
      end
   end
end)

function torch.packageLuaPath(name)
   local path = name and package.searchpath(name, package.path)
   return path and path:match('(.*)[/\\]')
end

function torch.include(package_name, file)
   local folder = torch.packageLuaPath(package_name) or python.fail('the package %s is not on LUA_PATH', package_name)
   dofile(folder .. '/' .. file)
end

function include(file) require('paths').dofile(file) end
