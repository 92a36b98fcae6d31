-- The serialization under which threads share tensors, storages and tds objects.
return require('threads._serializer').new(function(class)
   return class:find('^torch%.%a*Tensor$') or class:find('^torch%.%a*Storage$') or class:find('^tds%.')
end)
