-- Tensor memory through the FFI: data(), and copying to and from Lua's tables.
local ffi = require 'ffi'
local new_array = require 'table.new'
local python = require 'torch._python'

local engine, fail = python.engine, python.fail
local class_of, methods, pin = engine.class_of, engine.tensor_methods, engine.pin
local DoubleTensor, LongStorage = engine.constructors['torch.DoubleTensor'], engine.constructors['torch.LongStorage']
local rawget, tonumber, type = rawget, tonumber, type

local MAX_DIMENSIONS = 64 -- Also stops a table that contains itself.

local memory = {}

ffi.cdef 'typedef struct { uint16_t x; } THHalf;'

memory.ELEMENT_TYPES = {
   Byte = 'uint8_t', Char = 'int8_t', Short = 'int16_t', Int = 'int32_t', Long = 'int64_t',
   Float = 'float', Double = 'double', Half = 'THHalf',
}

local pointer_types, tensor_constructors = {}, {}
for name, element in pairs(memory.ELEMENT_TYPES) do
   local pointer, new = ffi.typeof(element .. ' *'), engine.constructors['torch.' .. name .. 'Tensor']
   for _, class in ipairs{'torch.' .. name .. 'Tensor', 'torch.' .. name .. 'Storage'} do
      pointer_types[class], tensor_constructors[class] = pointer, new
   end
end

-- A view of a tensor or a whole storage that no script can reshape, so that its sizes stay true to a pointer.
function memory.private_view(x)
   local new = tensor_constructors[class_of(x)] or fail('a tensor or storage expected, not %s', type(x))
   return new(x)
end

-- A pointer to the first element, and an anchor: the memory stays until memory.release gets the anchor.
function memory.hold(x)
   local anchor, address = pin(x)
   return ffi.cast(pointer_types[class_of(x)], address), anchor
end

-- A call into C, so that the compiler cannot drop the anchor before this point.
memory.release = class_of

function memory.data(x)
   local view = memory.private_view(x)
   if methods.nElement(view) == 0 then return nil end
   return (memory.hold(view))
end

local function sizes_of(nested)
   local sizes = {}
   while type(nested) == 'table' and #nested > 0 do
      if #sizes == MAX_DIMENSIONS then fail('the table is nested more than %d deep', MAX_DIMENSIONS) end
      sizes[#sizes + 1] = #nested
      nested = rawget(nested, 1)
   end
   return sizes
end

local function flatten(nested, sizes, dim, data, position)
   local size = sizes[dim]
   if type(nested) ~= 'table' then fail('invalid tensor definition: a %s in place of a row', type(nested)) end
   if #nested ~= size then fail('invalid tensor sizes: rows of %d and of %d in dimension %d', size, #nested, dim) end
   if dim < #sizes then
      for i = 1, size do position = flatten(rawget(nested, i), sizes, dim + 1, data, position) end
      return position
   end
   for i = 1, size do
      local element = rawget(nested, i)
      data[position + i - 1] = tonumber(element) or fail('invalid element: a %s, not a number', type(element))
   end
   return position + size
end

-- A DoubleTensor of the numbers in nested tables.
function memory.from_table(nested)
   local sizes = sizes_of(nested)
   if #sizes == 0 then return DoubleTensor() end
   local x = DoubleTensor(LongStorage(sizes))
   local data, anchor = memory.hold(x)
   flatten(nested, sizes, 1, data, 0)
   memory.release(anchor)
   return x
end

local function nest(sizes, dim, data, position)
   local size = sizes[dim]
   local row = new_array(size, 0)
   if dim < #sizes then
      for i = 1, size do row[i], position = nest(sizes, dim + 1, data, position) end
      return row, position
   end
   for i = 1, size do row[i] = data[position + i - 1] end
   return row, position + size
end

function memory.to_table(x)
   x = methods.contiguous(methods.double(memory.private_view(x)))
   local sizes = {}
   for dim = 1, methods.dim(x) do sizes[dim] = methods.size(x, dim) end
   if #sizes == 0 then return {} end
   if methods.nElement(x) >= 2 ^ 27 then fail('%d elements are too many for a Lua table', methods.nElement(x)) end
   local data, anchor = memory.hold(x)
   local nested = nest(sizes, 1, data, 0)
   memory.release(anchor)
   return nested
end

return memory
