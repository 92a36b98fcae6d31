-- The parts of Penlight's `path` that scripts use as a global, for when Penlight is not on LUA_PATH.
local paths = require 'paths'

local SEPARATOR = '[' .. paths._separators .. ']'

local path = {
   sep = package.config:sub(1, 1),
   currentdir = paths.cwd,
   isdir = paths.dirp,
   isfile = paths.filep,
}

function path.abspath(name, start) return paths.concat(start or '.', name) end
function path.exists(name) return require('lfs').attributes(name, 'mode') ~= nil and name end
function path.mkdir(name) return require('lfs').mkdir(name) end

function path.splitpath(name)
   local folder, file = paths._text(name):match('^(.*)' .. SEPARATOR .. '(.*)$')
   return folder or '', file or name
end

function path.splitext(name)
   local stem, extension = paths._text(name):match('^(.*)(%.[^.' .. paths._separators .. ']*)$')
   return stem or name, extension or ''
end

function path.dirname(name) return (path.splitpath(name)) end
function path.basename(name) return (select(2, path.splitpath(name))) end
function path.extension(name) return (select(2, path.splitext(name))) end

function path.join(first, second, ...)
   if second == nil then return first end
   if second:find('^' .. SEPARATOR) or path.sep ~= '/' and second:find('^%a:') then first = '' end
   local needs_separator = first ~= '' and not first:find(SEPARATOR .. '$')
   return path.join(first .. (needs_separator and path.sep or '') .. second, ...)
end

return path
