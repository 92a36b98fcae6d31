-- What `th` added to Lua before it ran a script: more globals, a print that opens tables, and relative requires.
local paths = require 'paths'

require 'xlua'
print = require 'trepl._print'

if package.searchpath('pl.text', package.path) then
   require 'pl'
   require('pl.text').format_operator()
else
   path = require 'trepl._path'
end

-- The file that `stem` stands for: with .lua added, itself, or its init.lua.
local function find(stem)
   for _, file in ipairs{stem .. '.lua', stem, stem .. '/init.lua'} do
      if paths.filep(file) then return file end
   end
end

-- The working folder is searched last, whatever LUA_PATH says. A bare name there may be data, so it needs .lua.
table.insert(package.loaders, #package.loaders, function(name)
   local file = find(name)
   if not (file and file:find('%.lua$')) then return nil end
   local chunk, problem = loadfile(file)
   return chunk or error(problem, 0)
end)

local plain_require = require

-- A name that starts with a dot is a file beside the calling one, and runs each time.
function require(name)
   local file = type(name) == 'string' and name:find('^%.') and find(paths.thisfile(name))
   if file then return paths.dofile(file) end
   return plain_require(name)
end
