-- TH's structs through the FFI. The engine keeps each one current for as long as its object lives.
local ffi = require 'ffi'
local memory = require 'torch._tensor.memory'
local python = require 'torch._python'

local c, class_of, fail = python.engine.c, python.engine.class_of, python.fail

local structs = {}

ffi.cdef [[
typedef struct THAllocator {
   void *(*malloc)(void *, ptrdiff_t);
   void *(*realloc)(void *, void *, ptrdiff_t);
   void (*free)(void *, void *);
} THAllocator;
]]

local DECLARATIONS = [[
typedef struct THRealStorage {
   ELEMENT *data; ptrdiff_t size; int refcount; char flag;
   THAllocator *allocator; void *allocatorContext; struct THRealStorage *view;
} THRealStorage;
typedef struct THRealTensor {
   int64_t *size, *stride; int nDimension; THRealStorage *storage; ptrdiff_t storageOffset; int refcount; char flag;
} THRealTensor;
]]

local pointer_types = {}
for name, element in pairs(memory.ELEMENT_TYPES) do
   ffi.cdef((DECLARATIONS:gsub('Real', name):gsub('ELEMENT', element)))
   for _, family in ipairs{'Tensor', 'Storage'} do
      pointer_types['torch.' .. name .. family] = ffi.typeof('TH' .. name .. family .. ' *')
   end
end

-- A pointer keeps its object alive, since the compiler may let go of `x` before `x:cdata()` has been used.
local owners = setmetatable({}, {__mode = 'k'})

function structs.cdata(x)
   local pointer_type = pointer_types[class_of(x)] or fail('a tensor or storage expected, not %s', type(x))
   local pointer = ffi.cast(pointer_type, c.address(x))
   owners[pointer] = x
   return pointer
end

-- The object that gave this result of cdata().
function structs.owner_of(pointer) return owners[pointer] end

-- How a class takes over C's reference to the object at an address.
function structs.adopter(name)
   return function(address)
      local x = c.at_address(address)
      if x == nil then return nil end
      if class_of(x) ~= name then fail('the address is that of a %s, not a %s', class_of(x), name) end
      c.release(x)
      return x
   end
end

return structs
