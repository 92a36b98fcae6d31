-- The two meanings of os.exit.
local files = require 'torch._file'
local python = require 'torch._python'

local exit_process = os.exit
local exit = {}

-- C flushes its own streams, but knows nothing of the engine's files.
function exit.process(...)
   files.flush_all()
   exit_process(...)
end

-- Inside a Python program, the program decides: it gets SystemExit.
function exit.to_python(status)
   files.flush_all()
   python.import('process').leave(tonumber(status) or status == false and 1 or 0)
end

return exit
