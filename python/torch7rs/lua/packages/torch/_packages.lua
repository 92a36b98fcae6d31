-- Finding a script's other files and libraries, and explaining the packages that cannot be loaded.
local errors = require 'torch._errors'
local python = require 'torch._python'

local torch = package.loaded.torch

-- Patterns for the names of packages, under the reason why they are absent.
local UNAVAILABLE = {
   [errors.NEEDS_CUDA] = 'ccn2 cunnx fbcunn libcu[^r].* nccl nvrtc',
   [errors.NEEDS_QT] = 'libqt.* qt qtcore qtgui qtide qtsvg qttorch qtuiloader qtwidget',
   ['is compiled OpenCL code, and torch7rs runs on the CPU only'] = 'clnn cltorch',
   ["needs a display server, which torch7rs does not have: switch off the script's display"] =
      'gfx itorch visdom',
}

local STAND_INS = {display = 'display', env = 'env', ['fb.debugger'] = 'debugger'}

-- These had a file for each class or function, and scripts require some of those by name, as in 'nn.Module'.
local FILE_PER_MEMBER = {cudnn = true, graph = true, nn = true, optim = true, torch = true, xlua = true}

local function member_named(name)
   local root, member = name:match('^(%a+)[./]([%w_]+)$')
   return FILE_PER_MEMBER[root] and require(root)[member]
end

-- The last loader, so that a script's own module of such a name is found first.
table.insert(package.loaders, function(name)
   local found = STAND_INS[name] and require('torch._stand_ins.' .. STAND_INS[name]) or member_named(name)
   if found then return function() return found end end
   local root = name:match('^[^.]*')
   for reason, patterns in pairs(UNAVAILABLE) do
      for pattern in patterns:gmatch('%S+') do
         if root:find('^' .. pattern .. '$') then
            errors.refuse(("module '%s' not found: it %s"):format(name, reason))
         end
      end
   end
end)

-- Native libraries stay loaded when the state closes, as Python's do: threads that they started may still be running.
debug.getmetatable(require('ffi').C).__gc = nil
debug.getregistry()._LOADLIB.__gc = nil

function torch.packageLuaPath(name)
   local path = name and package.searchpath(name, package.path)
   return path and path:match('(.*)[/\\]')
end

function torch.include(package_name, file)
   local folder = torch.packageLuaPath(package_name) or python.fail('the package %s is not on LUA_PATH', package_name)
   dofile(folder .. '/' .. file)
end

function include(file) require('paths').dofile(file) end
