-- The sys package: clocks, shell commands and small helpers.
local python = require 'torch._python'
local paths = require 'paths'
local system = python.import('system')

local sys = {
   COLORS = require 'sys.colors',
   OS = ({Linux = 'linux', OSX = 'macos', Windows = 'windows'})[jit.os] or '?',
   prefix = system.prefix,
   clock = system.clock,
   concat = paths.concat,
   dirname = paths.dirname,
}

function sys.uname() return sys.OS end
function sys.isNaN(number) return number ~= number end

function sys.sleep(seconds)
   python.engine.threads.sleep(math.max(seconds, 0))
end

function sys.usleep(microseconds) sys.sleep(microseconds / 1e6) end

local started

function sys.tic()
   started = sys.clock()
end

function sys.toc(verbose)
   local seconds = sys.clock() - (started or python.fail('sys.toc needs an earlier sys.tic'))
   if verbose then print(seconds) end
   return seconds
end

-- What a shell command writes to standard output and error, without the white space around it.
function sys.execute(command)
   local pipe = assert(io.popen(command .. ' 2>&1'))
   local output = pipe:read('*a')
   pipe:close()
   return output:match('^.*%S', output:find('%S') or #output + 1) or ''
end

sys.fexecute = sys.execute

-- The argument is shell text, as in Torch7: scripts pass patterns such as '*.png'.
for name, command in pairs{ls = 'ls ', ll = 'ls -l ', la = 'ls -a ', lla = 'ls -la '} do
   sys[name] = function(words) return sys.execute(command .. (words or '')) end
end

-- The folder and the name of the calling file.
function sys.fpath()
   local file = paths.thisfile()
   if file then return paths.dirname(file), paths.basename(file) end
end

-- The pieces of `text` between matches of `pattern`. An empty first or last piece is left out.
function sys.split(text, pattern)
   local pieces, start = {}, 1
   while start <= #text do
      local first, last = text:find(pattern, start)
      if not first then first, last = #text + 1, #text + 1 end
      if last < first then python.fail('the separator %q matches an empty string', pattern) end
      if first > 1 then pieces[#pieces + 1] = text:sub(start, first - 1) end
      start = last + 1
   end
   return pieces
end

return sys
