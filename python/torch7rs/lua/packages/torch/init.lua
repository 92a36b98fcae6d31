-- The `torch` package.
local python = require 'torch._python'

torch = {}
package.loaded.torch = torch -- The parts below fill it in.

string.gfind = string.gfind or string.gmatch

if jit.os == 'Windows' then require 'torch._windows' end
require 'torch._errors'
require 'torch._introspection'
require 'torch._tensor'
require 'torch._tensor.maths'
require 'torch._tensor.linalg'
require 'torch._file'
require 'torch._file.serialization'
require 'torch._packages'

os.exit = require('torch._exit').to_python

local DESCRIPTORS = {[io.stdin] = 0, [io.stdout] = 1, [io.stderr] = 2}

function torch.isatty(file)
   return DESCRIPTORS[file] ~= nil and python.import('process').isatty(DESCRIPTORS[file])
end

-- The collector always knows about tensor memory, and errors need no handlers: scripts may still ask for both.
torch._heaptracking = true
function torch.setheaptracking(enabled) torch._heaptracking = enabled end
function torch.updateerrorhandlers() end
function torch.updatethreadlocals() end

paths = require 'paths'
sys = require 'sys'
require 'torch.timer'
require 'torch.tester'
require 'torch.cmdline'

return torch
