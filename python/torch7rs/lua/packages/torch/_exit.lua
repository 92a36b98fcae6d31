-- The two meanings of os.exit.
local python = require 'torch._python'

local exit_process = os.exit
local exit = {}

local writers = {}

-- Registers a function that writes files which were put off. It runs however the script ends.
function exit.write_at_end(writer)
   table.insert(writers, writer)
   table.insert(python.finishers, writer)
end

-- C flushes its own streams, but knows nothing of the engine's files.
local function flush_files()
   for _, writer in ipairs(writers) do writer() end
   for _, failure in ipairs(python.engine.flush_files()) do io.stderr:write(failure, '\n') end
end

function exit.process(...)
   flush_files()
   python.import('system').remove_temporary_files()
   exit_process(...)
end

-- Inside a Python program, the program decides: it gets SystemExit.
function exit.to_python(status)
   flush_files()
   python.import('process').leave(tonumber(status) or status == false and 1 or 0)
end

return exit
