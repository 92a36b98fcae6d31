-- Lua's half of `torch7rs run`.
local exit = require 'torch._exit'
require 'trepl'

local print, stdin = print, io.stdin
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

-- An expression is shown, with or without luajit's `=` before it.
local function compile(source)
   local expression = loadstring('return ' .. source:gsub('^=', ''), '=stdin')
   if expression then return expression end
   return loadstring(source:gsub('^=', 'return '), '=stdin')
end

local function is_cut_short(chunk, message)
   return not chunk and message:find("'<eof>'$") ~= nil
end

function runner.is_complete(source)
   if compile(source) then return true end
   return not (is_cut_short(compile(source)) or is_cut_short(loadstring('return ' .. source)))
end

local function show(...)
   if select('#', ...) > 0 then print(...) end
end

function runner.evaluate(source)
   local chunk, message = compile(source)
   if not chunk then error(message, 0) end
   show(chunk())
end

function runner.read_line() return stdin:read('*l') end

return runner
