-- nn.utils: helpers for scripts' own layers, mostly over nested tables of tensors.
local fail = require('torch._python').fail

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
   return pairwise(target, source, function(to, from) to:add(factor, from) end)
end

function utils.recursiveFill(target, value)
   return (pairwise(target, target, function(to) to:fill(value) end))
end

function utils.recursiveType(value, name, tensorCache)
   return nn.Module.type({value = value}, name, tensorCache).value
end

-- addSingletonDimension([view,] x, dimension)
function utils.addSingletonDimension(...)
   local view, x, dimension = ...
   if select('#', ...) < 3 then view, x, dimension = nil, ... end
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
      module[name] = torch.isTensor(value) and value.new() or torch.type(value) == 'table' and {} or nil
   end
   return module
end

return utils
