-- Polak-Ribiere conjugate gradients, with the line search of Rasmussen's `minimize`.
local interpolation = require 'optim._interpolation'

local SMALLEST_NUMBER = 1e-320

local function is_finite(number) return math.abs(number) < math.huge end

-- The next length between an earlier trial and one that overshot, at least the share `margin` from both.
local function retreat(earlier, latest, margin)
   local gap, step = earlier.length - latest.length
   if latest.is_worse then -- Its slope is not to be trusted, so a parabola does without.
      step = gap - earlier.slope * gap ^ 2 / 2 / (earlier.slope * gap + latest.loss - earlier.loss)
   else
      step = (interpolation.cubic_minimum(earlier, latest) or math.huge) - latest.length
   end
   if not is_finite(step) then step = gap / 2 end
   return latest.length + math.max(math.min(step, margin * gap), (1 - margin) * gap)
end

-- The next length beyond a trial that fell short: below `limit`, if a trial has overshot there.
local function advance(earlier, latest, limit, margin, growth)
   local step = (interpolation.cubic_minimum(earlier, latest) or -math.huge) - latest.length
   local room = (limit or latest.length * growth) - latest.length
   local shortest = margin * (latest.length - earlier.length)
   if step < 0 or step > room then
      step = limit and room / 2 or room
   elseif step < shortest then
      step = shortest
   elseif limit then
      step = math.max(step, (1 - margin) * room)
   end
   return latest.length + step
end

-- A trial that meets the strong Wolfe conditions, or nil if the retries or the `spare` evaluations run out first.
local function search(attempt, start, length, config, spare)
   local decrease, flatness, margin = config.rho or 0.01, config.sig or 0.5, config.int or 0.1
   local earlier, latest, limit = start, attempt(length), nil
   for retries = 0, math.huge do
      local overshoots = not (latest.loss <= start.loss + latest.length * decrease * start.slope
         and latest.slope <= -flatness * start.slope)
      if not overshoots and latest.slope > flatness * start.slope then return latest end
      -- As in Torch7, a maxEval that is not whole lets the last search go on for as long as it advances.
      if retries >= (config.maxIter or 20) or retries == spare or retries > spare and overshoots then return nil end
      if overshoots then
         limit, latest.is_worse = latest.length, latest.loss > start.loss
         latest = attempt(retreat(earlier, latest, margin))
      else
         earlier, latest = latest, attempt(advance(earlier, latest, limit, margin, config.ext or 3))
      end
   end
end

local function cg(feval, x, config)
   config = config or {}
   local most_calls = math.abs(config.maxEval or (config.maxIter or 20) * 1.25)
   local loss, gradient = feval(x)
   local losses, calls = {loss}, 1
   gradient = gradient:clone()
   local origin, direction = x:clone(), -gradient
   local slope = -direction:dot(direction)
   local length = 1 / (1 - slope)

   local function attempt(trial_length)
      calls = calls + 1
      local trial_loss, trial_gradient = feval(x:add(origin, trial_length, direction))
      return {length = trial_length, loss = trial_loss, gradient = trial_gradient,
         slope = trial_gradient:dot(direction)}
   end

   while calls < most_calls do
      local start = {length = 0, loss = losses[#losses], slope = slope}
      local found = search(attempt, start, length, config, most_calls - calls - 1)
      if not found then return x:copy(origin), losses, calls end
      table.insert(losses, found.loss)
      origin:copy(x)

      local new = found.gradient
      direction:mul((new:dot(new) - new:dot(gradient)) / gradient:dot(gradient)):csub(new)
      slope = gradient:copy(new):dot(direction)
      if slope > 0 then slope = gradient:dot(direction:mul(gradient, -1)) end
      length = found.length * math.min(config.ratio or 100, start.slope / (slope - SMALLEST_NUMBER))
   end
   return x, losses, calls
end

return {cg = cg}
