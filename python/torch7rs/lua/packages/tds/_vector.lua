-- The methods of tds.Vec.
local python = require 'torch._python'

local native, fail, min = python.engine.tds, python.fail, math.min

local methods = {remove = native.vector_remove, resize = native.vector_resize}

function methods:insert(...)
   local count = select('#', ...)
   if count == 1 then return native.vector_insert(self, nil, ...) end
   if count ~= 2 then fail('insert takes a value, or an index and a value') end
   native.vector_insert(self, ...)
end

-- Merges each pair of neighbouring sorted runs of `width` items.
local function merge_runs(from, to, size, width, less)
   for first = 1, size, 2 * width do
      local middle, last = min(first + width, size + 1), min(first + 2 * width - 1, size)
      local left, right = first, middle
      for place = first, last do
         if left < middle and (right > last or not less(from[right], from[left])) then
            to[place], left = from[left], left + 1
         else
            to[place], right = from[right], right + 1
         end
      end
   end
end

-- A stable merge sort, because table.sort refuses nils and a comparison such as `<=`.
function methods:sort(less)
   if type(less) ~= 'function' then fail('sort needs a Lua function that compares two items, not %s', type(less)) end
   local size, items, spare, width = #self, {}, {}, 1
   for index = 1, size do items[index] = self[index] end
   while width < size do
      merge_runs(items, spare, size, width, less)
      items, spare, width = spare, items, 2 * width
   end
   for index = 1, size do self[index] = items[index] end
end

function methods:concatstorage(separator, first, last)
   local file = torch.MemoryFile():binary()
   for index = first or 1, last or #self do
      if separator and index > (first or 1) then file:writeString(separator) end
      file:writeString(tostring(self[index]))
   end
   local storage = file:storage()
   file:close()
   return storage:resize(storage:size() - 1) -- A memory file ends in a zero byte.
end

function methods:concat(...) return self:concatstorage(...):string() end

return methods
