-- The usual parts of LuaFileSystem, a compiled package that came with Torch7.
local python = require 'torch._python'
local paths = require 'paths'
local system = python.import('system')

lfs = {currentdir = paths.cwd, rmdir = paths.rmdir}

function lfs.chdir(path) return system.change_directory(paths._text(path)) end
function lfs.mkdir(path) return system.make_directory(paths._text(path)) end

function lfs.dir(path)
   if not paths.dir(path) then python.fail('cannot open %s: it is not a directory that can be read', path) end
   return paths.files(path)
end

-- `wanted` is the name of one attribute, a table to fill, or nil for a new table.
local function attributes_reader(follow_links)
   return function(path, wanted)
      local found, problem = system.attributes(paths._text(path), follow_links)
      if not found then return nil, problem end
      if type(wanted) == 'string' then return found[wanted] or python.fail('invalid attribute name %q', wanted) end
      if type(wanted) ~= 'table' then wanted = {} end
      for name, value in pairs(found) do wanted[name] = value end
      return wanted
   end
end

lfs.attributes, lfs.symlinkattributes = attributes_reader(true), attributes_reader(false)

return lfs
