-- Help on Torch's names and on any Lua function, and named arguments.
local python = require 'torch._python'
local arguments = require 'trepl._arguments'
local globals = require 'trepl._globals'

dok = {usage = arguments.usage, unpack = arguments.unpack, error = arguments.error}

dok.inline = {} -- Scripts add their own help here, by value.

local DOCUMENTED = {'torch', 'nn', 'optim', 'image'}

local function name_of(value)
   if torch.typename(value) then return torch.typename(value) end
   for _, package_name in ipairs(DOCUMENTED) do
      for name, member in pairs(package.loaded[package_name] or {}) do
         if rawequal(member, value) then return package_name .. '.' .. name end
      end
   end
end

local function own_help(value)
   if type(value) == 'table' and next(value) then return table.concat(globals.fields(value, ''), ' ') end
   local place = type(value) == 'function' and debug.getinfo(value, 'S')
   return place and python.import('manual').definition(place.source, place.linedefined) or nil
end

-- `symbol` is a value, or its name.
function dok.help(symbol, as_string)
   local value, name = symbol, nil
   if type(symbol) == 'string' then value, name = globals.find(symbol), symbol end
   local owner, method = (name or ''):match('^(.*):(.*)$')
   name = owner and (name_of(globals.find(owner)) or owner) .. '.' .. method or name_of(value) or name
   local text = symbol == nil and 'help(symbol) describes a function, a class or a package'
      or dok.inline[value] or name and python.import('manual').describe(name) or own_help(value)
   if as_string then return text end
   print(text and table.concat({arguments.BANNER, text, arguments.BANNER}, '\n') or 'undocumented symbol')
end

function dok.browse(package_name) dok.help((require(package_name or 'torch'))) end

-- Help is plain text, made when it is asked for: there is nothing to colour, to convert or to read again.
dok.colors = require 'sys.colors'
function dok.usecolors() end
function dok.dontusecolors() end
function dok.refresh() end

help, browse = dok.help, dok.browse -- luacheck: globals help browse

return dok
