-- The tensor and storage classes: the engine's methods, and those that deal in Lua's tables and functions.
local c = require 'torch._c'
local classes = require 'torch._class'
local ffi = require 'ffi'
local memory = require 'torch._tensor.memory'
local python = require 'torch._python'
local structs = require 'torch._tensor.structs'
local subscripts = require 'torch._tensor.subscripts'

local engine, fail, torch = python.engine, python.fail, package.loaded.torch
local class_of, methods, type = engine.class_of, engine.tensor_methods, type

local shared = {
   cdata = structs.cdata, data = memory.data, totable = memory.to_table, __tostring__ = engine.text,
   retain = engine.c.retain, free = engine.c.release,
}
local tensor, storage = {isTensor = torch.isTensor}, {}

function tensor.__len__(x) return methods.size(x) end
function storage.__len__(x) return engine.storage_methods.size(x) end

function tensor.real(x) return methods.type(x, torch.getdefaulttensortype()) end

-- Given a table first, these empty it and put the pieces there.
for _, name in ipairs{'split', 'chunk'} do
   local cut = methods[name]
   tensor[name] = function(result, ...)
      if type(result) ~= 'table' then return cut(result, ...) end
      local pieces = cut(...)
      for key in pairs(result) do result[key] = nil end
      for i, piece in ipairs(pieces) do result[i] = piece end
      return result
   end
   torch[name] = tensor[name]
end

-- write and read are for classes that embed a tensor's body in their own. torch.save does not call them.
function tensor.write(x, file)
   file:writeInt(x:dim())
   file:writeLong(x:size())
   file:writeLong(x:stride())
   file:writeLong(x:storageOffset())
   file:writeObject(x:storage())
end

function tensor.read(x, file)
   local dimensions = file:readInt()
   local sizes, strides = file:readLong(dimensions), file:readLong(dimensions)
   local offset, elements = file:readLong(), file:readObject()
   if elements then x:set(elements, offset, sizes, strides) else x:set() end
end

local function element_name(x) return x:type():match('torch%.(%a+)Storage') end

function storage.write(x, file)
   file:writeLong(x:size())
   file['write' .. element_name(x)](file, x)
end

function storage.read(x, file)
   local elements = file['read' .. element_name(x)](file, file:readLong())
   x:resize(elements:size()):copy(elements)
end

local function define(name, constructor, install_subscripts, ...)
   local class = classes.builtin(name, nil, constructor, function() return constructor() end)
   for _, source in ipairs{...} do
      for key, method in pairs(source) do class[key] = method end
   end
   class.__pushudata = structs.adopter(name)
   local element_size = class.elementSize
   function class.elementSize() return element_size(constructor()) end -- Scripts also call it with no object.
   install_subscripts(class)
end

for element in pairs(memory.ELEMENT_TYPES) do
   local tensor_name, storage_name = 'torch.' .. element .. 'Tensor', 'torch.' .. element .. 'Storage'
   local construct = engine.constructors[tensor_name]
   local function new_tensor(...)
      local first = ...
      if type(first) == 'table' then return methods.type(memory.from_table(first), tensor_name) end
      if type(first) == 'userdata' and class_of(first) == tensor_name then return construct(first) end -- No surplus.
      return construct(...)
   end
   local construct_storage = engine.constructors[storage_name]
   local function new_storage(size, address, ...)
      if type(size) ~= 'number' or address == nil then return construct_storage(size, address, ...) end
      return engine.c.storage_at(construct_storage(), size, c.to_address(address))
   end
   define(tensor_name, new_tensor, subscripts.install_on_tensor,
          methods, shared, tensor, require 'torch._tensor.apply', require 'torch._tensor.operators')
   define(storage_name, new_storage, subscripts.install_on_storage,
          engine.storage_methods, shared, storage)
end

function torch.totable(x)
   if not (torch.isTensor(x) or torch.isStorage(x)) then fail('a tensor or storage expected, not %s', torch.type(x)) end
   return x:totable()
end

for _, name in ipairs{'data', 'cdata'} do
   torch[name] = function(x, as_number)
      if not x then return nil end
      local pointer = x[name](x)
      return as_number and ffi.cast('intptr_t', pointer) or pointer
   end
end
