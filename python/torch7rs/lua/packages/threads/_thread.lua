-- threads.Thread: a thread that runs some source code in a new Lua state.
local python = require 'torch._python'
local exit = require 'torch._exit'
local host = python.import('workers')

-- Seconds between looks at a thread that is awaited, in which Ctrl-C is noticed.
local POLL = 0.05

local Thread = require('torch._class').register('threads.Thread', {})

-- The code gets `...`, which are numbers or strings.
function Thread.new(code, ...)
   if type(code) ~= 'string' then python.fail('threads.Thread takes Lua source code, not %s', type(code)) end
   local worker = host.start(code, package.path, package.cpath, os.exit == exit.process, ...)
   return setmetatable({worker = worker}, Thread)
end

function Thread:id() return torch.pointer(self) end
function Thread:__tostring() return ('threads.Thread <%x>'):format(self:id()) end

-- Waits for its end, and raises the error that it ended with.
function Thread:free()
   local running, failure
   repeat running, failure = host.is_running(self.worker, POLL) until not running
   if failure then error(failure, 0) end
end

return Thread.__constructor
