-- The few parts of xlua that optim and training scripts use.

local BAR_WIDTH = 40

xlua = {}

function xlua.error(message, domain)
   error(domain and ('<%s> %s'):format(domain, message) or message, 2)
end

-- The package, or false if it cannot be loaded.
function xlua.require(name)
   local ok, loaded = pcall(require, name)
   return ok and loaded
end

xerror, xrequire = xlua.error, xlua.require
string.split = require('sys').split

local UNITS = {{'D', 86400000}, {'h', 3600000}, {'m', 60000}, {'s', 1000}, {'ms', 1}}

-- A duration in its two largest units, such as 1h5m.
function xlua.formatTime(seconds)
   local left, parts = math.floor(math.max(seconds, 0) * 1000), {}
   for _, unit in ipairs(UNITS) do
      if left >= unit[2] and #parts < 2 then parts[#parts + 1] = math.floor(left / unit[2]) .. unit[1] end
      left = left % unit[2]
   end
   return #parts > 0 and table.concat(parts) or '0ms'
end

-- Redraws a bar in place, and ends the line at the goal.
function xlua.progress(current, goal)
   local done = math.floor(BAR_WIDTH * math.max(0, math.min(current / goal, 1)))
   io.write(('\r [%s%s] %d/%d'):format(('='):rep(done), ('.'):rep(BAR_WIDTH - done), current, goal))
   if current >= goal then io.write('\n') end
   io.flush()
end

return xlua
