-- The first chunk a state runs: Lua's half of the bridge to Python, and the loader of the bundled modules.
local engine, invoke, attempt, bundled_source, exports = ...

local error, next, rawget, rawset, select, type = error, next, rawget, rawset, select, type
local getinfo = debug.getinfo

local python = {engine = engine}
package.loaded['torch._python'] = python

-- Whether a result of debug.getinfo is of Lua code that is not bundled.
function python.is_script(frame) return frame.what ~= 'C' and not frame.source:find('@[torch7rs]', 1, true) end

-- Raises a formatted message at the script's line, however deep in the bundled modules the fault was found.
function python.fail(format, ...)
   local level, frame = 2, getinfo(2, 'S')
   while frame and not python.is_script(frame) do
      level = level + 1
      frame = getinfo(level, 'S')
   end
   error(select('#', ...) > 0 and format:format(...) or format, frame and level or 0)
end

-- The Python object that a Lua function or table stands for. It is what Python gets in its place.
python.originals = setmetatable({}, {__mode = 'k'})

-- What Lua gets for a torch7rs.Object, by the package in its class name: function(userdata, class_name).
python.adapters = {}

local function results(ok, ...)
   if not ok then python.fail((...)) end
   return ...
end
python.results = results

-- The names in `__all__` of the module torch7rs.lua._host.NAME. Exceptions of its functions become string errors.
function python.import(name)
   local module = results(attempt(exports, name))
   for key, value in next, module do
      local callable = type(value) == 'function' and python.originals[value]
      if callable then
         module[key] = function(...) return results(attempt(callable, ...)) end
      end
   end
   return module
end

-- The originals of these run on our torch, and take the place of ours where they are installed.
local REPLACEABLE = {
   cjson = true, dok = true, gnuplot = true, hdf5 = true, image = true, loadcaffe = true, optim = true, xlua = true,
}

-- A script's own `optim.lua` in the working folder did not hide the installed package in Torch7 either.
local function is_replaced(package_name)
   local installed = (';' .. package.path):gsub(';%.?[/\\]?%?[^;]*', '')
   return REPLACEABLE[package_name] and package.searchpath(package_name, installed)
end

table.insert(package.loaders, 2, function(name)
   if is_replaced(name:match('^[^.]*')) then return nil end
   local source, chunk_name = bundled_source(name)
   if source then return assert(loadstring(source, chunk_name)) end
end)

-- Functions to call, with whether there is time to wait, while the state is still whole but about to be closed.
python.finishers = {}

function python.finish(wait)
   while #python.finishers > 0 do table.remove(python.finishers)(wait) end
end

local helpers = {finish = python.finish, rawget = rawget, tostring = tostring, unpack = unpack}

function helpers.globals() return _G end
function helpers.require(name) return (require(name)) end
function helpers.new_table() return {} end
function helpers.get(t, key) return t[key] end
function helpers.set(t, key, value) t[key] = value end
function helpers.has_keys(t) return next(t) ~= nil end
function helpers.original(value) return python.originals[value] end

function helpers.dofile(path, ...)
   local chunk, message = loadfile(path)
   if not chunk then error(message, 0) end
   return chunk(...)
end

function helpers.fill(t, ...)
   local flat = {...}
   for i = 1, select('#', ...), 2 do
      local key = flat[i]
      if key == nil or key ~= key then error('None and NaN cannot be keys of a Lua table', 0) end
      rawset(t, key, flat[i + 1])
   end
end

-- The keys 1, 2, 3... come first and in order, wherever the table keeps them.
function helpers.keys(t)
   local keys, length = {}, 0
   while rawget(t, length + 1) ~= nil do
      length = length + 1
      keys[length] = length
   end
   local count = length
   for key in next, t do
      if type(key) ~= 'number' or keys[key] ~= key or key > length then
         count = count + 1
         keys[count] = key
      end
   end
   return keys, count
end

local functions = setmetatable({}, {__mode = 'v'})

function helpers.as_function(callable, id)
   local wrapper = functions[id]
   if not wrapper then
      wrapper = function(...) return invoke(callable, ...) end
      functions[id], python.originals[wrapper] = wrapper, callable
   end
   return wrapper
end

function helpers.from_object(object, class_name)
   local package_name = class_name and class_name:match('^[^.]*')
   if package_name == 'nn' then require 'nn' end
   local adapt = python.adapters[package_name]
   if adapt then return adapt(object, class_name) end
   return object
end

local named = {}
for name, helper in next, helpers do
   named[#named + 1] = name
   named[#named + 1] = helper
end
return unpack(named)
