-- A progress bar with the time that is left.
local BAR_WIDTH, TIMES_WIDTH = 30, 32
local REDRAW_SECONDS = 0.1
local UNITS = {{'D', 86400000}, {'h', 3600000}, {'m', 60000}, {'s', 1000}, {'ms', 1}}

local progress = {}

-- A duration in its two largest units, such as 1h5m.
function progress.format_time(seconds)
   local left, parts = math.floor(math.max(seconds, 0) * 1000), {}
   for _, unit in ipairs(UNITS) do
      if left >= unit[2] and #parts < 2 then parts[#parts + 1] = math.floor(left / unit[2]) .. unit[1] end
      left = left % unit[2]
   end
   return #parts > 0 and table.concat(parts) or '0ms'
end

local bar

-- Redraws the bar in place, and ends the line at the goal.
function progress.draw(current, goal)
   local now, is_done = sys.clock(), current >= goal
   if not bar or bar.goal ~= goal or current < bar.latest then
      bar = {goal = goal, first = current, started = now, drawn = -math.huge}
   end
   bar.latest = current
   if not is_done and now - bar.drawn < REDRAW_SECONDS then return end

   local elapsed = now - bar.started
   local step = current > bar.first and elapsed / (current - bar.first) or 0
   local times = ('%s: %s | Step: %s'):format(is_done and 'Tot' or 'ETA',
      progress.format_time(is_done and elapsed or (goal - current) * step), progress.format_time(step))
   local filled = is_done and BAR_WIDTH or math.floor(BAR_WIDTH * math.max(0, current / goal))
   io.write(('\r [%s%s] %d/%d %s%s'):format(('='):rep(filled), ('.'):rep(BAR_WIDTH - filled), current, goal, times,
      (' '):rep(TIMES_WIDTH - #times)), is_done and '\n' or '')
   io.flush()
   bar.drawn = now
   if is_done then bar = nil end
end

return progress
