-- Indices and masks on the device. Until 2016 cutorch had CudaTensor alone, which held them too, and later it gave
-- CudaLongTensor and CudaByteTensor. Scripts were written for either, so calls take both.
local engine = require('torch._python').engine
local subscripts = require 'torch._tensor.subscripts'

local class_of, methods, select, type = engine.class_of, engine.tensor_methods, select, torch.type
local FLOATS, INTEGERS = 'torch.CudaTensor', {['torch.CudaByteTensor'] = true, ['torch.CudaLongTensor'] = true}

local function is_on_device(value) return class_of(value) and type(value):find('^torch%.Cuda') end

-- The functions that read an index or a mask: its place from the end of the arguments, and its conversion.
local READERS = {
   index = {1, methods.long}, gather = {1, methods.long}, scatter = {2, methods.long},
   indexAdd = {2, methods.long}, indexCopy = {2, methods.long}, indexFill = {2, methods.long},
   maskedSelect = {1, methods.byte}, maskedCopy = {2, methods.byte}, maskedFill = {2, methods.byte},
}

local function reading(call, from_end, convert)
   return function(...)
      local arguments, count = {...}, select('#', ...)
      local place = count + 1 - from_end
      if is_on_device((...)) and class_of(arguments[place]) then arguments[place] = convert(arguments[place]) end
      return call(unpack(arguments, 1, count))
   end
end

-- The functions that give indices: the place of that result, which the input follows.
local WRITERS = {kthvalue = 2, max = 2, median = 2, min = 2, mode = 2, multinomial = 1, sort = 2, topk = 2}

local function writing(call, place)
   return function(...)
      local given, input = select(place, ...)
      if type(given) ~= FLOATS or not class_of(input) then return call(...) end
      local arguments = {...}
      arguments[place] = torch.CudaLongTensor()
      local results = {call(unpack(arguments, 1, select('#', ...)))}
      results[place] = given:resizeAs(results[place]):copy(results[place])
      return unpack(results)
   end
end

-- In these, indices and masks that meet a CudaTensor become one. The first argument of the arithmetic may be its
-- result, which has to keep its type.
local ARITHMETIC = 'add addcdiv addcmul cdiv cmax cmin cmul csub mm mv'
local COMPARISONS_AND_OPERATORS = 'dist dot eq equal ge gt le lt ne __add__ __mul__ __sub__'

local function mixes(...)
   local has_floats, has_integers = false, false
   for i = 1, select('#', ...) do
      local name = type((select(i, ...)))
      has_floats, has_integers = has_floats or name == FLOATS, has_integers or INTEGERS[name]
   end
   return has_floats and has_integers
end

local function promoting(call, may_write_first)
   return function(...)
      if not mixes(...) then return call(...) end
      local arguments, count = {...}, select('#', ...)
      local has_result = may_write_first or count > 2
      for i = has_result and 2 or 1, count do
         if INTEGERS[type(arguments[i])] then arguments[i] = arguments[i]:cuda() end
      end
      return call(unpack(arguments, 1, count))
   end
end

local operands = {}

-- Wraps the functions of `holder`, which is a CUDA tensor class or the torch package.
function operands.accept_in(holder)
   local function wrap(name, wrapper, ...) holder[name] = holder[name] and wrapper(holder[name], ...) end
   for name, reader in pairs(READERS) do wrap(name, reading, unpack(reader)) end
   for name, place in pairs(WRITERS) do wrap(name, writing, place) end
   for name in ARITHMETIC:gmatch('%S+') do wrap(name, promoting, holder ~= torch) end
   for name in COMPARISONS_AND_OPERATORS:gmatch('%S+') do wrap(name, promoting, false) end
end

function operands.accept_as_subscripts(class)
   local function as_mask(key) return torch.isTensor(key) and methods.byte(key) or key end
   local index, newindex = class.__index__, class.__newindex__
   subscripts.install(class,
      function(self, key) return index(self, as_mask(key)) end,
      function(self, key, value) return newindex(self, as_mask(key), value) end)
end

return operands
