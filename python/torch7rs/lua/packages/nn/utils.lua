-- nn.utils: helpers for scripts' own layers, mostly over nested tables of tensors.
local python = require 'torch._python'

local fail = python.fail

local utils = {}

-- Applies `action(target, source)` to matching tensors, first giving `target` the tables and tensors that it lacks.
local function pairwise(target, source, action)
   if torch.isTensor(source) then
      target = torch.isTensor(target) and target or source.new()
      action(target, source)
   elseif torch.type(source) == 'table' then
      target = torch.type(target) == 'table' and target or {target}
      for key, item in pairs(source) do target[key] = pairwise(target[key], item, action) end
   else
      fail('expected nested tensors or tables, got %s', torch.type(source))
   end
   return target, source
end

local function without_spare(target, source)
   if torch.type(source) == 'table' then
      for key, item in pairs(target) do target[key] = source[key] and without_spare(item, source[key]) end
   end
   return target, source
end

function utils.recursiveResizeAs(target, source)
   return without_spare(pairwise(target, source, function(to, from) to:resize(from:size()) end))
end

function utils.recursiveCopy(target, source)
   return pairwise(target, source, function(to, from) to:resize(from:size()):copy(from) end)
end

function utils.recursiveAdd(target, factor, source)
   if source == nil then factor, source = 1, factor end
   return pairwise(target, source, function(to, from) to:add(factor or 1, from) end)
end

function utils.recursiveFill(target, value)
   return (pairwise(target, target, function(to) to:fill(value) end))
end

-- The cache keeps what has been converted, so that tensors which shared a storage still do.
local function converted(tensor, name, cache)
   local constructor = torch.getconstructortable(name)
      or fail("%s is no tensor type%s", name, name:find('Cuda') and ": require 'cutorch' first" or '')
   local result, storage = constructor(), tensor:storage()
   if storage then
      local key = python.engine.identity(storage)
      cache[key] = cache[key]
         or torch.getconstructortable((name:gsub('Tensor', 'Storage')))(storage:size()):copy(storage)
      if tensor:dim() > 0 then result:set(cache[key], tensor:storageOffset(), tensor:size(), tensor:stride()) end
   end
   return result
end

function utils.recursiveType(value, name, cache)
   cache = cache or {}
   if torch.isTensor(value) then
      if name == 'torch.CudaHalfTensor' then name = 'torch.CudaTensor' end -- The device computes in single precision.
      if torch.type(value) == name then return value end
      cache[value] = cache[value] or converted(value, name, cache)
      return cache[value]
   elseif torch.type(value) == 'table' then
      for key, item in pairs(value) do value[key] = utils.recursiveType(item, name, cache) end
   elseif type(value) == 'table' and (torch.isTypeOf(value, 'nn.Module') or torch.isTypeOf(value, 'nn.Criterion')) then
      value:type(name, cache)
   end
   return value
end

-- addSingletonDimension([view,] x, dimension)
function utils.addSingletonDimension(...)
   local view, x, dimension = ...
   if select('#', ...) < 3 then view, x, dimension = nil, ... end
   if not torch.isTensor(x) then fail('input tensor expected') end
   if view ~= nil and not torch.isTensor(view) then fail('output tensor expected, got %s', torch.type(view)) end
   if (dimension or 1) < 1 then fail('invalid dimension: %d', dimension) end
   local unsqueezed = x:unsqueeze(dimension or 1)
   return view and view:set(unsqueezed) or unsqueezed
end

function utils.contiguousView(output, input, ...)
   return (output or input.new()):view(input:contiguous(), ...)
end

-- Empties the named fields, given one by one or as a list.
function utils.clear(module, ...)
   for _, name in ipairs(type((...)) == 'table' and (...) or {...}) do
      local value = module[name]
      module[name] = torch.isTensor(value) and value:set() or torch.type(value) == 'table' and {} or nil
   end
   return module
end

return utils
