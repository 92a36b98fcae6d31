-- A line search for the strong Wolfe conditions (Nocedal and Wright, Numerical Optimization, section 3.5).
local interpolation = require 'optim._interpolation'

local MARGIN = 0.1 -- The share of a bracket, at either end, in which a trial makes too little progress.

-- The most promising length beyond two trials that both fell short.
local function extrapolate(previous, latest)
   local shortest, longest = latest.length + 0.01 * (latest.length - previous.length), 10 * latest.length
   local candidates = {shortest, longest, interpolation.cubic_minimum(previous, latest)}
   return (interpolation.least(candidates, shortest, longest, function(length)
      return interpolation.cubic_value(previous, latest, length)
   end))
end

-- The next length inside a bracket, and whether it hugs an end, which is allowed once in a row.
local function interpolate(a, b, stalled)
   local start, finish = math.min(a.length, b.length), math.max(a.length, b.length)
   local length, margin = interpolation.cubic_minimum(a, b) or (start + finish) / 2, MARGIN * (finish - start)
   if start + margin <= length and length <= finish - margin then return length, false end
   if start < length and length < finish and not stalled then return length, true end
   return math.min(math.max(length, start + margin), finish - margin), false
end

local function best_first(a, b)
   if a.loss <= b.loss then return a, b end
   return b, a
end

-- Moves x along d, first trying the length t. f, g and gtd are the loss, the gradient and the slope at x.
local function lswolfe(feval, x, t, d, f, g, gtd, options)
   options = options or {}
   local c1, c2 = options.c1 or 1e-4, options.c2 or 0.9
   local tiny, retries = options.tolX or 1e-9, options.maxIter or 20
   local origin, calls = x:clone(), 0

   local function attempt(length)
      calls = calls + 1
      local loss, gradient = feval(x:add(origin, length, d))
      -- feval usually returns one tensor over and over, so the gradient is copied.
      return {length = length, loss = loss == loss and loss or math.huge, slope = gradient:dot(d),
         gradient = gradient:clone()}
   end

   local function overshoots(trial) return trial.loss > f + c1 * trial.length * gtd end
   local function flat_enough(trial) return math.abs(trial.slope) <= -c2 * gtd end

   local function narrow(a, b)
      local length, stalled
      while calls <= retries and a.length ~= b.length do
         local best, other = best_first(a, b)
         length, stalled = interpolate(a, b, stalled)
         local trial = attempt(length)
         if overshoots(trial) or trial.loss >= best.loss then
            a, b = best, trial
         elseif flat_enough(trial) then
            return trial
         else
            a, b = trial, trial.slope * (other.length - best.length) >= 0 and best or other
         end
         if math.abs((a.length - b.length) * trial.slope) < tiny then break end
      end
      return (best_first(a, b))
   end

   local function search()
      local start = {length = 0, loss = f, slope = gtd, gradient = g:clone()}
      local previous, latest = start, attempt(t)
      while calls <= retries do
         if overshoots(latest) or calls > 2 and latest.loss >= previous.loss then return narrow(previous, latest) end
         if flat_enough(latest) then return latest end
         if latest.slope >= 0 then return narrow(previous, latest) end
         previous, latest = latest, attempt(extrapolate(previous, latest))
      end
      return (best_first(start, latest))
   end

   local found = search()
   if options.verbose and calls > retries then print('<optim.lswolfe> ', 'reached max number of iterations') end
   return found.loss, found.gradient, x:add(origin, found.length, d), found.length, calls
end

return {lswolfe = lswolfe}
