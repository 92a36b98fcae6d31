-- The xlua package: progress bars, named arguments, options, and small additions to `table` and `string`.
local fail = require('torch._python').fail
local arguments = require 'trepl._arguments'
local globals = require 'trepl._globals'
local progress = require 'xlua._progress'
require 'xlua._library'

xlua = {
   error = arguments.error, usage = arguments.usage, unpack = arguments.unpack, who = globals.who,
   formatTime = progress.format_time, progress = progress.draw,
}

function xlua.OptionParser(usage) return require('xlua._options')(usage) end
function xlua.Profiler(mode, verbose) return require('xlua._profiler')(mode, verbose) end

function xlua.unpack_class(object, ...)
   for name, value in pairs((xlua.unpack(...))) do
      if type(name) ~= 'number' then object[name] = value end
   end
end

-- Makes a package print as its description.
function xlua.usage_module(module, name, description)
   local text = ('%s\nPACKAGE:\n%s\n%s%s'):format(arguments.BANNER, name,
      description and '\nDESC:\n' .. description .. '\n' or '', arguments.BANNER)
   local metatable = getmetatable(module) or {}
   function metatable.__tostring() return text end
   setmetatable(module, metatable)
   return text
end

function xlua.trycatch(try, catch)
   local ok, problem = pcall(try)
   if not ok then catch(problem) end
end

-- The package, or false if it cannot be loaded.
function xlua.require(name)
   local ok, loaded = pcall(require, name)
   if not ok then print(('%s\nwarning: <%s> could not be loaded (is it installed?)'):format(loaded, name)) end
   return ok and loaded
end

function xlua.installed(name)
   for _, search in ipairs(package.loaders) do
      if type((search(name))) == 'function' then return true, package.searchpath(name, package.path) end
   end
   return package.loaded[name] ~= nil
end

local function literal(value)
   if type(value) == 'string' then return (('%q'):format(value):gsub('\\\n', '\\n')) end
   return type(value) == 'table' and xlua.table2string(value) or tostring(value)
end

function xlua.table2string(t, one_per_line)
   local entries = {}
   for i, value in ipairs(t) do entries[i] = literal(value) end
   local listed = #entries
   for key, value in pairs(t) do
      if not (type(key) == 'number' and key <= listed and entries[key]) then
         local name = type(key) == 'string' and key:match('^[%a_][%w_]*$') or '[' .. literal(key) .. ']'
         table.insert(entries, name .. (one_per_line and ' : ' or '=') .. literal(value))
      end
   end
   if one_per_line then return '{\n   ' .. table.concat(entries, '\n   ') .. '\n}' end
   return '{' .. table.concat(entries, ',') .. '}'
end

local function brief(value)
   if type(value) == 'userdata' then return '<userdata>' end
   local text = tostring(value):gsub('\n', '\\n')
   return #text > 40 and text:sub(1, 40) .. ' ... ' or text
end

-- A print that opens a plain table by one level. It goes through io.write, which xlua.log relies on.
function xlua.print(...)
   local texts = {}
   for i = 1, select('#', ...) do
      local value = select(i, ...)
      texts[i] = tostring(value)
      if type(value) == 'table' and texts[i]:find('^table: ') then
         local entries = {}
         for key, entry in pairs(value) do table.insert(entries, ('[%s] = %s'):format(key, brief(entry))) end
         texts[i] = '{' .. table.concat(entries, ',\n ') .. '}'
      end
   end
   io.write(table.concat(texts, '    '), '\n')
end

-- From now on, what `print` and io.write show also goes to a file.
function xlua.log(path, append)
   paths.mkdir(paths.dirname(path))
   local file, write = assert(io.open(path, append and 'a' or 'w')), io.write
   rawset(_G, '_print', print)
   rawset(_G, 'print', xlua.print)
   rawset(io, '_write', write)
   rawset(io, 'write', function(...)
      file:write(...):flush()
      return write(...)
   end)
end

function xlua.clear(name)
   _G[name] = nil
   collectgarbage()
end

-- Packages stay, since their classes cannot be defined twice.
function xlua.clearall()
   for _, name in ipairs(globals.names()) do
      if not package.loaded[name] then _G[name] = nil end
   end
   collectgarbage()
end

local BOOLEANS = {['true'] = true, True = true, ['false'] = false, False = false}

-- The defaults, each replaced by the environment variable of its name.
function xlua.envparams(defaults)
   local values = {}
   for name, default in pairs(defaults) do
      local text = os.getenv(name)
      values[name] = text or default
      if text and type(default) == 'number' then
         values[name] = tonumber(text) or fail('the environment variable %s must be a number, not %q', name, text)
      elseif type(default) == 'boolean' and BOOLEANS[text] ~= nil then
         values[name] = BOOLEANS[text]
      end
   end
   return values
end

xerror, xprint, xrequire = xlua.error, xlua.print, xlua.require -- luacheck: globals xerror xprint xrequire
globals.mark_preloaded()

return xlua
