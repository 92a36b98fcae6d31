-- What `th` added to Lua before it ran a script: more globals, a print that opens tables, and relative requires.
-- luacheck: globals print print_old print_new setprintlevel noColors who import monitor_G repl path require
local paths = require 'paths'
local globals = require 'trepl._globals'
local printing = require 'trepl._print'

require 'xlua'
require 'dok'
print, print_new, print_old = printing.print, printing.print, printing.plain
who, import, monitor_G = globals.who, globals.import, globals.monitor

-- How many levels of a table `print` opens.
function setprintlevel(depth)
   if type(depth) ~= 'number' or depth < 0 then error('the level must be a number from 0 up', 2) end
   printing.depth = depth
end

function noColors()
   local colorize = require 'trepl.colorize'
   for name in pairs(colorize) do colorize[name] = tostring end
end

function repl()
   require('torch._python').import('prompt').interact(require 'trepl._prompt')
end

if package.searchpath('pl.text', package.path) then
   require 'pl.init' -- A script's own pl.lua would hide `pl`.
   require('pl.text').format_operator()
else
   path = require 'trepl._path'
   -- The common case of Penlight's operator, as in '%d of %d' % {1, 2}.
   getmetatable('').__mod = function(format, values)
      return format:format(unpack(torch.type(values) == 'table' and values or {values}))
   end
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

local function read_json(file)
   local opened = assert(io.open(file))
   local text = opened:read('*a')
   opened:close()
   return require('cjson').decode(text)
end

local function read_network(file)
   require 'nn'
   return torch.load(file)
end

local DATA_READERS = {th = torch.load, net = read_network, json = read_json}

local function find_data(stem)
   for _, file in ipairs{stem .. '.th', stem .. '.net', stem .. '.json'} do
      if paths.filep(file) then return file end
   end
end

local plain_require = require

-- A name that starts with a dot is a file beside the calling one, and runs each time.
function require(name)
   local stem = type(name) == 'string' and name:find('^%.') and paths.thisfile(name)
   local file = stem and (find(stem) or find_data(stem))
   if file then return (DATA_READERS[paths.extname(file)] or paths.dofile)(file) end
   return plain_require(name)
end

globals.mark_preloaded()

return repl
