-- What the engine's reader and writer call for Lua's tables, class instances and closures.
local classes = require 'torch._class'
local python = require 'torch._python'

local class_of, fail, torch = python.engine.class_of, python.fail, package.loaded.torch

local TAGS = {['nil'] = 0, number = 1, string = 2, table = 3, object = 4, boolean = 5, ['function'] = 8}

local codec = {}

-- Functions saved by a Lua whose bytecode this one cannot load. They are written back as they came.
local foreign_functions = setmetatable({}, {__mode = 'k'})

local function can_dump(func) return python.is_script(debug.getinfo(func, 'S')) end

-- The function whose bytecode stands for `func`, if there is one.
local function dumpable(func) return can_dump(func) and func or require('torch._file.bundled')(func) end

-- The tag under which a value is saved, or nil if it cannot be.
function codec.tag_of(value)
   local name = torch.typename(value)
   if name and torch.factory(name) then return TAGS.object end
   if type(value) == 'function' and not (foreign_functions[value] or dumpable(value)) then return nil end
   return TAGS[type(value)]
end

local function method_of(class_name, name)
   local class = classes.find(class_name)
   local method = class and (class['__' .. name] or class[name])
   return type(method) == 'function' and method or nil
end

-- Closures share an upvalue across a whole file, through numbers that the file gives them.
local records = setmetatable({}, {__mode = 'k'})

local function record_of(file)
   records[file] = records[file] or {count = 0, numbers = {}, written = {}, owners = {}, replacements = {}}
   return records[file]
end

local function upvalues_of(func, record)
   local upvalues = {}
   record.written[func] = true -- An upvalue's address identifies it only while it lives.
   for index = 1, debug.getinfo(func, 'u').nups do
      local name, value = debug.getupvalue(func, index)
      local address = debug.upvalueid(func, index)
      if not record.numbers[address] then
         record.count = record.count + 1
         record.numbers[address] = record.count
      end
      upvalues[index] = {name = name, id = record.numbers[address], value = value}
   end
   return upvalues
end

local function fields_of(object, class_name)
   local fields = {}
   for key, value in pairs(object) do
      if codec.tag_of(value) then
         fields[key] = value
      else
         print(('$ Warning: cannot write object field <%s> of <%s>'):format(tostring(key), class_name))
      end
   end
   return fields
end

local function is_engines(value)
   local kind = type(value)
   return kind == 'nil' or kind == 'boolean' or kind == 'number' or kind == 'string' or class_of(value)
end

-- The keys and upvalue names that lead from `root` to `wanted`. It is worked out only for an error.
local function path_to(wanted, root, root_name)
   if is_engines(root) then return root_name end -- A hook put `wanted` in its place.
   local queue, places = {root}, {[root] = root_name}
   local function reach(value, holder, name)
      if is_engines(value) or places[value] then return end
      local is_name = type(name) == 'string' or type(name) == 'number'
      queue[#queue + 1], places[value] = value, places[holder] .. '.' .. (is_name and name or '<?>')
   end
   for _, holder in ipairs(queue) do
      if places[wanted] then break end
      if type(holder) == 'table' then
         for key, value in next, holder do reach(value, holder, key) end
      elseif type(holder) == 'function' and can_dump(holder) then
         for index = 1, debug.getinfo(holder, 'u').nups do
            local name, value = debug.getupvalue(holder, index)
            reach(value, holder, name)
         end
      end
   end
   return places[wanted] or root_name
end

local function describe(value, record, place_of)
   local tag = codec.tag_of(value)
   if tag == TAGS.table then return 'table', value end
   if tag == TAGS['function'] then
      local foreign = foreign_functions[value]
      if foreign then return 'function', foreign.tag, foreign.bytecode, foreign.upvalues end
      local func = dumpable(value)
      return 'function', tag, string.dump(func), upvalues_of(func, record)
   end
   if tag ~= TAGS.object then fail('Unwritable object <%s> at %s', torch.type(value), place_of(value)) end
   local name = torch.typename(value)
   local version = torch.version(value) or 0
   if method_of(name, 'write') then return 'object', name, version end
   if type(value) ~= 'table' then fail('<%s> is a non-serializable Torch object at %s', name, place_of(value)) end
   return 'object', name, version, {fields_of(value, name)}
end

local function write_own_body(object, file)
   method_of(torch.typename(object), 'write')(object, file)
end

-- The hooks for writing `root`, and the value to write. `replace` may swap every value for another first.
function codec.writer(file, root, root_name, replace)
   local record = record_of(file)
   local function place_of(value) return path_to(value, root, tostring(root_name or '<?>')) end
   local function describe_here(value) return describe(value, record, place_of) end
   if not replace then return {describe = describe_here, write_object = write_own_body}, root end

   local replacements = record.replacements
   local function replaced_once(value)
      if replacements[value] == nil then replacements[value] = replace(value) end
      return replacements[value]
   end
   -- The engine does not ask about its own values, so they are swapped in the table that holds them.
   local function swapped(value)
      if not is_engines(value) then return value end
      return (class_of(value) and replaced_once or replace)(value)
   end

   local hooks = {}
   function hooks.describe(original)
      local value = replaced_once(original)
      if is_engines(value) then return 'value', value end
      if codec.tag_of(value) ~= TAGS.table then return describe_here(value) end
      local copy = {}
      for key, item in pairs(value) do copy[swapped(key)] = swapped(item) end
      return 'table', copy
   end
   function hooks.write_object(original) write_own_body(replaced_once(original), file) end
   return hooks, (swapped(root))
end

local function load_function(tag, bytecode)
   local func, message = loadstring(bytecode)
   if func then return func end
   if python.import('formats.bytecode').is_empty(torch.CharStorage():string(bytecode)) then
      func = assert(loadstring('')) -- This is how people froze a layer.
   else
      io.stderr:write('Warning: Failed to load function from bytecode: ', message, '\n')
      func = function() fail('this function was saved by another version of Lua: %s', message) end
   end
   foreign_functions[func] = {tag = tag, bytecode = bytecode}
   return func
end

local function restore_upvalues(func, tag, upvalues, owners)
   for index = 1, debug.getinfo(func, 'u').nups do
      local upvalue = upvalues[index]
      if tag ~= TAGS['function'] then -- The older layouts hold bare values.
         debug.setupvalue(func, index, upvalue)
      elseif type(upvalue) == 'table' then
         debug.setupvalue(func, index, upvalue.value)
         local owner = owners[upvalue.id]
         if owner then
            debug.upvaluejoin(func, index, owner.func, owner.index)
         elseif upvalue.id then
            owners[upvalue.id] = {func = func, index = index}
         end
      end
   end
end

function codec.reader(file)
   local hooks, tags = {}, {}

   function hooks.create_object(name)
      local factory = torch.factory(name) or fail('unknown Torch class <%s>', (name:gsub('%c', '?')))
      return (factory(file))
   end

   function hooks.create_function(tag, bytecode)
      local func = load_function(tag, bytecode)
      tags[func] = tag
      return func
   end

   function hooks.has_reader(name) return method_of(name, 'read') ~= nil end

   function hooks.read_object(object, _, version) method_of(torch.typename(object), 'read')(object, file, version) end

   function hooks.fill(target, values, count)
      if count == 0 and torch.typename(target) == 'torch.Timer' then return end
      local body = values[count]
      if type(body) ~= 'table' or not (tags[target] or type(target) == 'table') then
         fail('cannot load a %s from a %s', torch.type(target), torch.type(body))
      elseif foreign_functions[target] then
         foreign_functions[target].upvalues = body
      elseif tags[target] then
         restore_upvalues(target, tags[target], body, record_of(file).owners)
      else
         for key, value in pairs(body) do rawset(target, key, value) end
      end
   end

   return hooks
end

return codec
