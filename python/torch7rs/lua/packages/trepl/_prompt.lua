-- What the prompt does with its lines. Python reads them.
local globals = require 'trepl._globals'

local stdin = io.stdin
local prompt = {}

local HELP = [[
An expression is shown, unless it ends in a semicolon. _LAST is the latest value, and _RESULTS lists all.
  ? torch.randn    help on a name
  $ ls -l          a shell command
  who()            your global variables
  import 'torch'   make a package's names global
  Tab              complete a name, or a file inside quotes
  exit, Ctrl-D     leave]]

local results = {}
rawset(_G, '_RESULTS', results)

-- An expression is shown, with or without luajit's `=` before it.
local function compile(source)
   local expression = loadstring('return ' .. source:gsub('^=', ''), '=stdin')
   if expression then return expression end
   return loadstring(source:gsub('^=', 'return '), '=stdin')
end

local function is_cut_short(chunk, message)
   return not chunk and message:find("'<eof>'$") ~= nil
end

function prompt.is_complete(source)
   if source:find('^%s*[?$]') or compile(source) then return true end
   return not (is_cut_short(compile(source)) or is_cut_short(loadstring('return ' .. source)))
end

local function keep(is_shown, ...)
   if select('#', ...) == 0 then return end
   results[#results + 1] = ...
   rawset(_G, '_LAST', (...))
   if is_shown then print(...) end
end

function prompt.evaluate(source)
   local sign, rest = source:match('^%s*([?$])%s*(.-)%s*$')
   if sign == '$' then return keep(true, sys.execute(rest)) end
   if rest == '' then return print(HELP) end
   if sign then return require('dok').help(rest) end
   local chunk, message = compile(source)
   if not chunk then error(message, 0) end
   keep(not source:find(';%s*$'), chunk())
end

-- What a word such as torch.ran or x:si could become.
function prompt.completions(word)
   local path, prefix = word:match('^(.-)([%w_]*)$')
   local names = globals.fields(globals.find(path), prefix)
   for i, name in ipairs(names) do names[i] = path .. name end
   return names
end

function prompt.read_line() return stdin:read('*l') end
function prompt.flush() io.stdout:flush() end

return prompt
