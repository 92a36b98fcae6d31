-- threads.safe: a function that only one thread is inside at a time.
local Mutex = require('threads._locks').Mutex
local fail = require('torch._python').fail

-- Compiled apart, since the functions of a bundled module cannot be sent to a worker.
local guard = assert(loadstring([[
local func, mutex = ...
local function leave(ok, ...)
   mutex:unlock()
   if not ok then error(..., 0) end
   return ...
end
return function(...)
   mutex:lock()
   return leave(pcall(func, ...))
end]], '=threads.safe'))

return function(func, mutex)
   if type(func) ~= 'function' or mutex ~= nil and torch.typename(mutex) ~= 'threads.Mutex' then
      fail('threads.safe takes a function, and optionally a threads.Mutex')
   end
   if mutex == nil then
      mutex = Mutex()
      mutex:free() -- From here on it lives as long as the function does, in any thread.
   end
   return guard(func, mutex)
end
