-- To Python and the engine, Lua's strings are UTF-8. Windows's C library would take them for the legacy code page.
-- luacheck: globals os.getenv
local python = require 'torch._python'

os.setlocale('.UTF8', 'ctype')

-- The library's copy of the environment was made before that.
os.getenv = python.import('process').getenv
