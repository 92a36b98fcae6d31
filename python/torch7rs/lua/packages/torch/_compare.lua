-- Deep comparison for torch.Tester. Each function returns nil for equal values, or else says how they differ.
local compare = {}

local function flat(x)
   return (x:type() == 'torch.LongTensor' and x or x:double()):contiguous():view(-1)
end

local function elements(a, b, tolerance)
   local worst = flat(a):clone():add(-1, flat(b)):abs():max()
   if worst <= tolerance then return nil end
   return ('max diff=%s, tolerance=%s'):format(worst, tolerance)
end

-- With `any_shape`, only the number of elements has to agree.
function compare.tensors(a, b, tolerance, any_shape)
   if a:type() ~= b:type() then return 'The tensors have different types' end
   if not any_shape and a:dim() ~= b:dim() then return 'The tensors have different dimensions' end
   if a:dim() == 0 and b:dim() == 0 then return nil end
   if a:nElement() ~= b:nElement() or not (any_shape or a:isSameSizeAs(b)) then
      return 'The tensors have different sizes'
   end
   local difference = elements(a, b, tolerance)
   return difference and 'TensorEQ(==) violation: ' .. difference
end

local function storages(a, b, tolerance)
   if torch.type(a) ~= torch.type(b) then return 'The storages have different types' end
   if a:size() ~= b:size() then return 'The storages have different sizes' end
   local Tensor = torch[torch.type(a):match('(%a+)Storage$') .. 'Tensor']
   local difference = a:size() > 0 and elements(Tensor(a), Tensor(b), tolerance) or nil
   return difference and 'StorageEQ(==) violation: ' .. difference
end

local function leaves(a, b, tolerance)
   if type(a) ~= type(b) then
      return ('EQ failed: values have different types (first: %s, second: %s)'):format(type(a), type(b))
   elseif torch.isTensor(a) and torch.isTensor(b) then
      return compare.tensors(a, b, tolerance)
   elseif torch.isStorage(a) and torch.isStorage(b) then
      return storages(a, b, tolerance)
   elseif a == b or (type(a) == 'number' and math.abs(a - b) <= tolerance) then
      return nil
   end
   local margin = type(a) == 'number' and tolerance > 0 and ' with tolerance=' .. tolerance or ''
   return ('EQ failed: %s ~= %s%s'):format(tostring(a), tostring(b), margin)
end

-- Breadth first, so that the shallowest difference is the one reported. A pair met again is skipped, as in a cycle.
function compare.values(first, second, tolerance)
   if type(first) ~= 'table' or type(second) ~= 'table' then return leaves(first, second, tolerance) end
   local queue, met = {{first, second, ''}}, {}
   for _, pair in ipairs(queue) do
      local a, b, prefix = unpack(pair)
      for key, value in pairs(a) do
         local place, other = prefix .. tostring(key), b[key]
         if other == nil then
            return ('Entry %s missing in second table (is %s in first)'):format(place, tostring(value))
         elseif type(value) ~= 'table' or type(other) ~= 'table' then
            local difference = leaves(value, other, tolerance)
            if difference then return ('At table location %s: %s'):format(place, difference) end
         elseif not (met[value] and met[value][other]) then
            met[value] = met[value] or {}
            met[value][other] = true
            queue[#queue + 1] = {value, other, place .. '.'}
         end
      end
      for key, value in pairs(b) do
         if a[key] == nil then
            local place = prefix .. tostring(key)
            return ('Entry %s missing in first table (is %s in second)'):format(place, tostring(value))
         end
      end
   end
end

return compare
