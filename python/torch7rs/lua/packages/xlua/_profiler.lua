-- xlua.Profiler: named stopwatches for real and processor time.
local fail = require('torch._python').fail

local Profiler = {}
Profiler.__index = Profiler

local function event(self, name) return self.events[name] or fail('the profiler has not started %q', name) end

function Profiler:start(name, unit)
   if not self.events[name] then
      self.events[name] = {name = name}
      table.insert(self.list, self.events[name])
   end
   local started = self.events[name]
   started.real, started.cpu, started.fps = sys.clock(), os.clock(), started.fps or unit == 'fps'
   if self.verbose then io.stdout:write('<', name, '>'):flush() end
end

for kind, clock in pairs{real = sys.clock, cpu = os.clock} do
   Profiler[kind] = function(self, name, divisor)
      local seconds = (clock() - event(self, name)[kind]) / (divisor or 1)
      self.events[name][kind .. 'd'] = seconds
      return seconds
   end
end

function Profiler:lap(name, divisor)
   local real, cpu = self:real(name, divisor), self:cpu(name, divisor)
   if self.verbose then
      io.write('\r')
      self:print(name)
   end
   return real, cpu
end

function Profiler:setColor(name, color) event(self, name).color = color end

function Profiler:format(name)
   local timed = event(self, name)
   return ('$ real | cpu: %f | %f <%s>'):format(timed.reald or -1, timed.cpud or -1, name)
end

function Profiler:formatAll()
   local lines = {'$ profiler report:'}
   for i, timed in ipairs(self.list) do
      lines[i + 1] = ('$ real %f | cpu %f <%s>'):format(timed.reald or -1, timed.cpud or -1, timed.name)
         .. (timed.fps and timed.reald and (' = %f fps'):format(1 / timed.reald) or '')
   end
   return table.concat(lines, '\n')
end

function Profiler:print(name)
   if not self.off then print(self:format(name)) end
end

function Profiler:printAll()
   if not self.off then print(self:formatAll()) end
end

Profiler.displayAll = Profiler.printAll -- There is no Qt window to paint in.

return function(mode, verbose)
   return setmetatable({events = {}, list = {}, off = mode == 'off', verbose = verbose or false}, Profiler)
end
