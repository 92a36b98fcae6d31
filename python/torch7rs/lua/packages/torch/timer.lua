-- torch.Timer, tic and toc, over the Python ones.
local python = require 'torch._python'
local system = python.import('system')

local Timer, blank = require('torch._class').userdata_class('torch.Timer')

function Timer.new()
   local timer = blank()
   torch.getenv(timer).watch = system.new_timer()
   return timer
end

-- It is saved without a body, and loads as a new one.
Timer.__factory = Timer.new
function Timer.__write() end

local function watch_of(timer)
   if torch.typename(timer) ~= 'torch.Timer' then python.fail('expected a torch.Timer, got %s', torch.type(timer)) end
   return torch.getenv(timer).watch
end

for _, method in ipairs{'reset', 'stop', 'resume'} do
   Timer[method] = function(self)
      system.call_timer(watch_of(self), method)
      return self
   end
end

function Timer:time()
   return system.call_timer(watch_of(self), 'time')
end

function Timer:__tostring__()
   return ('torch.Timer [status: %s]'):format(system.is_running(watch_of(self)) and 'running' or 'stopped')
end

function torch.tic() return system.clock() end

function torch.toc(start)
   return system.clock() - start
end
