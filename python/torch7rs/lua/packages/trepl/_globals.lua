-- Listing, importing and watching global variables.
local python = require 'torch._python'

local globals = {}

local preloaded = {arg = true, _LAST = true, _RESULTS = true}

-- What exists now is not the user's.
function globals.mark_preloaded()
   for name in pairs(_G) do preloaded[name] = true end
end

-- The names of the user's variables, or else of all, in order.
function globals.names(all)
   local names = {}
   for name in pairs(_G) do
      if type(name) == 'string' and (all or not preloaded[name]) then table.insert(names, name) end
   end
   table.sort(names)
   return names
end

function globals.who(all)
   local summary = require('trepl._print').summary
   print(all and '== Variables ==' or '== User Variables ==')
   for _, name in ipairs(globals.names(all)) do print(('[%s] = %s'):format(name, summary(_G[name]))) end
   print('==')
end

-- Makes a package's names global. Those that are taken stay as they are, unless `forced`.
function globals.import(package_name, forced)
   local loaded = require(package_name)
   for name, value in pairs(rawget(_G, package_name) or type(loaded) == 'table' and loaded or {}) do
      if forced or rawget(_G, name) == nil then rawset(_G, name, value) end
   end
end

-- Reports a script's new and undeclared globals: by printing, as errors if `how` is true, or to the function `how`.
function globals.monitor(how)
   local declared = {}

   local function report(name, event, words)
      local frame = debug.getinfo(3, 'Sl')
      if declared[name] or not frame or not python.is_script(frame) then return end
      if type(how) == 'function' then return how(name, event) end
      local message = ('%s: %s @ %s:%d'):format(words, name, frame.short_src, frame.currentline)
      if how then error(message, 0) end
      print(message)
   end

   setmetatable(_G, {
      __index = function(_, name) report(name, 'index', 'attempt to read undeclared variable') end,
      __newindex = function(_, name, value)
         report(name, 'newindex', 'created global variable')
         declared[name] = true
         rawset(_G, name, value)
      end,
   })
end

-- The value at a path such as torch.Tensor.add, or nil. Unlike evaluating the path, this calls no function.
function globals.find(path)
   local value = _G
   for name in path:gmatch('[^.:]+') do
      local holder, found = value, nil
      for _, fields in ipairs(globals.field_tables(holder)) do
         if found == nil then found = rawget(fields, name) end
      end
      value = found
   end
   return value
end

-- The tables that hold a value's fields: itself, its class, and that class's parents.
function globals.field_tables(value)
   local tables, seen = {}, {}
   local holder = type(value) == 'table' and value or debug.getmetatable(value)
   while holder and not seen[holder] do
      seen[holder] = true
      table.insert(tables, holder)
      local index = rawget(holder, '__index')
      if type(index) == 'table' then table.insert(tables, index) end
      holder = debug.getmetatable(holder)
   end
   return tables
end

-- The names of a value's fields that start with `prefix`, in order. Private ones need their underscore.
function globals.fields(value, prefix)
   local names, seen = {}, {}
   for _, fields in ipairs(globals.field_tables(value)) do
      for name in next, fields do
         local fits = type(name) == 'string' and name:sub(1, #prefix) == prefix and (prefix ~= '' or name:find('^%a'))
         if fits and not seen[name] then seen[name], names[#names + 1] = true, name end
      end
   end
   table.sort(names)
   return names
end

globals.mark_preloaded()

return globals
