-- The default serialization: tensors and tds objects are copied.
return require('threads._serializer').new(function() return false end)
