-- LuaFileSystem, a compiled package that came with Torch7.
local python = require 'torch._python'
local paths = require 'paths'
local system = python.import('system')

lfs = {_VERSION = 'LuaFileSystem 1.6.3', currentdir = paths.cwd, rmdir = paths.rmdir}

function lfs.chdir(path) return system.change_directory(paths._text(path)) end
function lfs.mkdir(path) return system.make_directory(paths._text(path)) end

function lfs.link(old, new, symbolic) return system.link(paths._text(old), paths._text(new), not not symbolic) end
function lfs.touch(path, accessed, modified) return system.touch(paths._text(path), accessed, modified or accessed) end
function lfs.setmode() return true, 'binary' end

-- Gives an iterator, and an object with the methods `next` and `close`.
function lfs.dir(path)
   local names = paths.dir(path) or python.fail('cannot open %s: it is not a directory that can be read', path)
   local directory, position = {}, 0
   function directory.close() names = nil end
   function directory.next()
      position = position + 1
      return (names or python.fail('the directory is closed'))[position]
   end
   return directory.next, directory
end

local function descriptor(file)
   local ffi = require 'ffi'
   local fileno = ffi.os == 'Windows' and '_fileno' or 'fileno'
   ffi.cdef('int ' .. fileno .. '(void *)')
   return io.type(file) == 'file' and ffi.C[fileno](file) or python.fail('a lock needs an open file')
end

function lfs.lock(file, mode, start, length) return system.lock(descriptor(file), mode, start or 0, length or 0) end
function lfs.unlock(file, start, length) return lfs.lock(file, 'u', start, length) end

-- Gives an object whose method `free` ends the lock, as collecting it does.
function lfs.lock_dir(folder)
   local path = paths.concat(folder, 'lockfile.lfs')
   local is_held, problem = lfs.mkdir(path) -- The original's link would need a privilege on Windows.
   if not is_held then return nil, problem end
   local lock = newproxy(true)
   local function free() is_held = is_held and not lfs.rmdir(path) end
   getmetatable(lock).__gc, getmetatable(lock).__index = free, {free = free}
   return lock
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
