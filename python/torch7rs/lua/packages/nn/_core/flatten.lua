-- nn.Module.flatten: moves tensors into one vector, without changing which elements they share.
local fail = require('torch._python').fail

-- The part of its storage from a tensor's first element to its last.
local function span_of(tensor)
   local first = tensor:storageOffset()
   local last = first
   for dim = 1, tensor:dim() do last = last + (tensor:size(dim) - 1) * tensor:stride(dim) end
   return {first = first, last = last, tensors = {tensor}}
end

-- The spans in use, with those that overlap merged: storage by storage, and in order within each.
local function used_spans(tensors)
   local groups, spans, seen = {}, {}, {}
   for _, tensor in ipairs(tensors) do
      if tensor:nElement() > 0 and not seen[tensor] then
         local storage = tensor:storage()
         if not groups[storage] then
            groups[storage] = {}
            table.insert(groups, groups[storage])
         end
         table.insert(groups[storage], span_of(tensor))
         seen[tensor] = true
      end
   end
   for _, group in ipairs(groups) do
      table.sort(group, function(a, b) return a.first < b.first end)
      local open
      for _, span in ipairs(group) do
         if open and span.first <= open.last then
            open.last = math.max(open.last, span.last)
            table.insert(open.tensors, span.tensors[1])
         else
            open = span
            table.insert(spans, span)
         end
      end
   end
   return spans
end

local function has_gaps(span)
   local length = span.last - span.first + 1
   for _, tensor in ipairs(span.tensors) do
      if tensor:isContiguous() and tensor:nElement() == length then return false end
   end
   local used = torch.ByteStorage(length)
   for _, tensor in ipairs(span.tensors) do
      torch.ByteTensor(used, tensor:storageOffset() - span.first + 1, tensor:size(), tensor:stride()):fill(1)
   end
   return not torch.ByteTensor(used):all()
end

return function(tensors)
   if not tensors or #tensors == 0 then return torch.Tensor() end
   local spans, total = used_spans(tensors), 0
   for _, span in ipairs(spans) do
      if has_gaps(span) then fail('Cannot gather tensors that are not compact') end
      if span.tensors[1]:type() ~= tensors[1]:type() then
         fail('cannot gather a %s and a %s into one vector', tensors[1]:type(), span.tensors[1]:type())
      end
      span.place, total = total + 1, total + span.last - span.first + 1
   end
   local flat = tensors[1].new(total)
   for _, span in ipairs(spans) do
      local length = span.last - span.first + 1
      flat:narrow(1, span.place, length):copy(flat.new(span.tensors[1]:storage(), span.first, length))
      for _, tensor in ipairs(span.tensors) do
         tensor:set(flat:storage(), tensor:storageOffset() - span.first + span.place, tensor:size(), tensor:stride())
      end
   end
   return flat
end
