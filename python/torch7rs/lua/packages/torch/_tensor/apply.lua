-- apply, map and map2: loops over FFI pointers, which LuaJIT compiles together with the callback.
local funcinfo = require('jit.util').funcinfo
local memory = require 'torch._tensor.memory'
local python = require 'torch._python'

local class_of, fail, methods = python.engine.class_of, python.fail, python.engine.tensor_methods
local is_contiguous, element_count = methods.isContiguous, methods.nElement
local ipairs, loadstring, min, tonumber, type = ipairs, loadstring, math.min, tonumber, type

-- From this many elements, it pays to compile a loop for one callback alone.
local OWN_LOOP_ELEMENTS = 10000

local LOOP = [[
local tonumber = ...
return function(callback, count, p1, p2, p3, s1, s2, s3)
   for i = 0, count - 1 do
      local result = callback(%s)
      if result then %s = tonumber(result) or result end
   end
end]]

local function compile(arity, strided)
   local elements = {}
   for n = 1, arity do elements[n] = (strided and 'p#[i * s#]' or 'p#[i]'):gsub('#', n) end
   local arguments = 'tonumber(' .. table.concat(elements, '), tonumber(') .. ')'
   return loadstring(LOOP:format(arguments, elements[1]), '@[torch7rs]/torch/apply')(tonumber)
end

-- A loop shared by many callbacks or element types would leave its fast trace at every element.
local loops = {}

local function loop_for(class, arity, strided, callback, count)
   local key = class .. arity .. (strided and 's' or 'c')
   if count >= OWN_LOOP_ELEMENTS and type(callback) == 'function' then key = key .. (funcinfo(callback).loc or '') end
   loops[key] = loops[key] or compile(arity, strided)
   return loops[key]
end

-- A cursor stands in one row of a tensor, with `left` elements of it to go.
local function cursor_over(view, pointer, count)
   local sizes, strides, counters = {count}, {1}, {}
   if not is_contiguous(view) then
      for dim = 1, methods.dim(view) do
         sizes[dim], strides[dim], counters[dim] = methods.size(view, dim), methods.stride(view, dim), 1
      end
   end
   return {
      sizes = sizes, strides = strides, counters = counters,
      row = pointer, pointer = pointer, step = strides[#sizes], left = sizes[#sizes],
   }
end

local function advance(cursor, count)
   cursor.pointer, cursor.left = cursor.pointer + count * cursor.step, cursor.left - count
   if cursor.left > 0 then return end
   local sizes, strides, counters = cursor.sizes, cursor.strides, cursor.counters
   for dim = #sizes - 1, 1, -1 do
      if counters[dim] < sizes[dim] then
         counters[dim], cursor.row = counters[dim] + 1, cursor.row + strides[dim]
         break
      end
      counters[dim], cursor.row = 1, cursor.row - (sizes[dim] - 1) * strides[dim]
   end
   cursor.pointer, cursor.left = cursor.row, sizes[#sizes]
end

local function visit_strided(loop, callback, count, views, pointers)
   local cursors = {}
   for n, view in ipairs(views) do cursors[n] = cursor_over(view, pointers[n], count) end
   local a, b, c = cursors[1], cursors[2] or cursors[1], cursors[3] or cursors[1]
   while count > 0 do
      local run = min(a.left, b.left, c.left)
      loop(callback, run, a.pointer, b.pointer, c.pointer, a.step, b.step, c.step)
      for n = 1, #cursors do advance(cursors[n], run) end
      count = count - run
   end
end

-- The callback may resize any of the tensors: the loop goes on over the memory that it started with.
local function visit(name, callback, views, arity)
   local class, count = class_of(views[1]), nil
   for n = 1, arity do
      if not class or class_of(views[n]) ~= class or not class:find('Tensor') then
         fail('%s: a %s expected, not %s', name, n > 1 and class or 'tensor', class_of(views[n]) or type(views[n]))
      end
      views[n] = memory.private_view(views[n])
      count = count or element_count(views[n])
      if element_count(views[n]) ~= count then
         fail('%s: size mismatch: %d elements and %d', name, count, element_count(views[n]))
      end
   end
   if type(callback) ~= 'function' and not (debug.getmetatable(callback) or {}).__call then
      fail('%s: a function expected, not %s', name, type(callback))
   end
   if count == 0 then return end

   if class == 'torch.HalfTensor' then -- The FFI has no such number.
      local floats = {}
      for n = 1, arity do floats[n] = methods.float(views[n]) end
      visit(name, callback, floats, arity)
      methods.copy(views[1], floats[1])
      return
   end

   local pointers, anchors, strided = {}, {}, false
   for n = 1, arity do
      pointers[n], anchors[n] = memory.hold(views[n])
      strided = strided or not is_contiguous(views[n])
   end
   local loop = loop_for(class, arity, strided, callback, count)
   if strided then
      visit_strided(loop, callback, count, views, pointers)
   else
      loop(callback, count, pointers[1], pointers[2], pointers[3])
   end
   memory.release(anchors)
end

local apply = {}

function apply.apply(x, callback)
   visit('apply', callback, {x}, 1)
   return x
end

function apply.map(x, y, callback)
   visit('map', callback, {x, y}, 2)
   return x
end

function apply.map2(x, y, z, callback)
   visit('map2', callback, {x, y, z}, 3)
   return x
end

return apply
