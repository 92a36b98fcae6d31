-- The first thing that a new thread runs. It finds packages and ends the process as the thread that started it does.
require 'torch'

return function(code, path, cpath, owns_process, ...)
   package.path, package.cpath = path, cpath
   if owns_process then os.exit = require('torch._exit').process end -- luacheck: ignore 122
   assert(loadstring(code, '=(thread)'))(...)
end
