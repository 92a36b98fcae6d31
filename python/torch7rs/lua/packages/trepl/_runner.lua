-- Lua's half of `torch7rs run`.
-- luacheck: globals arg os.exit
local exit = require 'torch._exit'
require 'trepl'

local runner = {}

-- The process belongs to the script, so os.exit ends it even from inside pcall.
os.exit = exit.process

local function run(arguments, chunk, message)
   if not chunk then error(message, 0) end
   arg = arguments
   return chunk(unpack(arguments))
end

-- Windows PowerShell's `>` writes UTF-16, of which Lua's own syntax error gives no hint.
local function load_script(name)
   local chunk, message = loadfile(name)
   local file = not chunk and paths.filep(name) and io.open(name, 'rb')
   if not file then return chunk, message end
   local mark = file:read(2)
   file:close()
   return nil, (mark == '\255\254' or mark == '\254\255') and name .. ' is UTF-16 text: save it as UTF-8' or message
end

function runner.script(name, ...)
   local arguments = {[-2] = 'torch7rs', [-1] = 'run', [0] = name, ...}
   if name == '-e' then return run(arguments, loadstring(table.remove(arguments, 1), '=(command line)')) end
   if name == '-' then return run(arguments, loadfile()) end
   return run(arguments, load_script(name))
end

-- As in th, the script still runs without it.
function runner.load_library(name)
   local ok, problem = pcall(require, name)
   if not ok then io.stderr:write('could not load ', name, ', skipping\n', tostring(problem), '\n') end
end

return runner
