-- What the user sees of an error: the script's own lines and frames. To them, a bundled function is one written in C.
local python = require 'torch._python'

local getinfo, is_script = debug.getinfo, python.is_script

local errors = {}

local MOST_FRAMES = 24
local SHOWS_ALL = os.getenv('TORCH7RS_TRACEBACK') == 'full'

errors.NEEDS_CUDA = 'is compiled CUDA code, and torch7rs runs on the CPU only'
errors.NEEDS_QT = 'needs Qt, and torch7rs opens no windows'

-- How the dynamic linker names what a compiled module lacks.
local LIBRARIES = {
   [errors.NEEDS_CUDA] = {'libTHC', 'libcuda', 'libcudnn', 'libcublas', 'libcurand', 'libnvrtc', '[ _]THC[uS]'},
   [errors.NEEDS_QT] = {'libQt', 'libqlua', 'libqtlua'},
}

-- The end of the latest message that needs no further traceback.
local ending

local function is_complete(message) return ending and message:sub(-#ending) == ending end

local function position_of(frame) return frame.short_src .. ':' .. frame.currentline .. ':' end

-- A name comes from the calling line, so it means something only if that is the script's.
local function describe(frame, is_named)
   local position = is_script(frame) and position_of(frame) or '[C]:'
   if is_named and frame.name then return ("%s in function '%s'"):format(position, frame.name) end
   if not is_script(frame) then return '[C]: ?' end
   if frame.what == 'main' then return position .. ' in main chunk' end
   return ('%s in function <%s:%d>'):format(position, frame.short_src, frame.linedefined)
end

-- The script's frames and the functions that they call, from `level` outwards; and the innermost one's position.
local function script_frames(thread, level)
   local lines, position, frame = {}, nil, getinfo(thread, level, 'Sln')
   while frame do
      if #lines == MOST_FRAMES then
         lines[#lines + 1] = '...'
         break
      end
      level = level + 1
      local caller = getinfo(thread, level, 'Sln')
      local is_named = caller and is_script(caller)
      if is_named or is_script(frame) then lines[#lines + 1] = describe(frame, is_named) end
      position = position or is_script(frame) and position_of(frame) .. ' '
      frame = caller
   end
   return lines, position or ''
end

local function missing_library(message)
   local is_from_linker = message:find('cannot open shared object') or message:find('undefined symbol')
      or message:find('dlopen(', 1, true) -- macOS
   if not is_from_linker then return nil end
   local subject = message:match("error loading module ('.-')") or 'a library that the script loads'
   for reason, patterns in pairs(LIBRARIES) do
      for _, pattern in ipairs(patterns) do
         if message:find(pattern) then return subject .. ' ' .. reason end
      end
   end
end

-- `th` had these from Penlight, so scripts use them without a require that would name what is missing.
local PENLIGHT_GLOBALS = {lapp = true, pretty = true, stringx = true, tablex = true}

local function with_advice(message)
   if not PENLIGHT_GLOBALS[message:match("global '(%a+)' %(a nil value%)$")] then return message end
   return message .. ": it is Penlight's, which `torch7rs rocks install penlight` adds"
end

local function trace(thread, level, problem)
   if is_complete(problem) then return problem end
   if SHOWS_ALL then return debug.traceback(thread, problem, level) end
   local lines, position = script_frames(thread, level)
   local cause = missing_library(problem)
   if cause then
      ending = cause
      return position .. cause
   end
   local message = with_advice(problem):gsub('%[torch7rs%]/[%w_/.]+:%d+: ', function() return position end)
   if #lines == 0 then return message end
   ending = '\nstack traceback:\n\t' .. table.concat(lines, '\n\t')
   return message .. ending
end

-- A handler for xpcall. It moves a message to the script's line and adds a traceback, unless an inner handler has.
-- The work is a coroutine's, since the error may be that this stack is full.
function errors.traced(problem, level)
   if type(problem) ~= 'string' then return problem end
   return (coroutine.wrap(trace)(coroutine.running(), level or 2, problem))
end

-- For errors that reach Python. The engine's handler is the level between this and the fault.
function python.engine.add_traceback(message) return errors.traced(message, 3) end

-- Raises a caught error again at the script's line, with words on where it passed.
function errors.rethrow(problem, context)
   if type(problem) ~= 'string' then error(problem, 0) end
   local _, position = script_frames(coroutine.running(), 1)
   if problem:sub(1, #position) == position then problem = problem:sub(#position + 1) end
   error(position .. context .. problem:gsub('^\n', ''), 0)
end

-- Raises a message of one line, about something that no change to the calling code would mend.
function errors.refuse(message)
   ending = message
   python.fail(message)
end

return errors
