-- Minima of the polynomials through trials along a line. A trial has a `length`, and the `loss` and `slope` there.
local interpolation = {}

local NEGLIGIBLE = 1e-12

-- Where the cubic through two trials has its local minimum, if it has one.
function interpolation.cubic_minimum(a, b)
   if b.length < a.length then a, b = b, a end
   local width = b.length - a.length
   local bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
   local root = math.sqrt(bend ^ 2 - a.slope * b.slope)
   local length = b.length - width * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
   return math.abs(length) < math.huge and length or nil
end

function interpolation.cubic_value(a, b, length)
   local width, rise = b.length - a.length, b.loss - a.loss
   local u = (length - a.length) / width
   return a.loss + u * rise + u * (1 - u) * ((1 - u) * (width * a.slope - rise) - u * (width * b.slope - rise))
end

-- The candidate between the bounds at which `value` is least, and that value.
function interpolation.least(candidates, low, high, value)
   local best, least = (low + high) / 2, math.huge
   for _, candidate in ipairs(candidates) do
      if low <= candidate and candidate <= high and value(candidate) < least then
         best, least = candidate, value(candidate)
      end
   end
   return best, least
end

-- The coefficients, from the constant up, of the polynomial that has the trials' losses and slopes.
local function fit(trials)
   local rows, wanted = {}, {}
   for _, trial in ipairs(trials) do
      local values, slopes = {1}, {0}
      for power = 1, 2 * #trials - 1 do
         values[power + 1], slopes[power + 1] = trial.length ^ power, power * trial.length ^ (power - 1)
      end
      rows[#rows + 1], rows[#rows + 2] = values, slopes
      wanted[#wanted + 1], wanted[#wanted + 2] = {trial.loss}, {trial.slope}
   end
   return torch.gels(torch.DoubleTensor(wanted), torch.DoubleTensor(rows)):select(2, 1):totable()
end

-- The real roots of the derivative, which are eigenvalues of its companion matrix.
local function turning_points(coefficients)
   local degree, points = #coefficients - 1, {}
   while degree > 1 and math.abs(coefficients[degree + 1]) <= NEGLIGIBLE do degree = degree - 1 end
   if degree < 2 then return points end
   local companion = torch.DoubleTensor(degree - 1, degree - 1):zero()
   for power = 1, degree - 1 do
      companion[power][degree - 1] = -power * coefficients[power + 1] / (degree * coefficients[degree + 1])
      if power > 1 then companion[power][power - 1] = 1 end
   end
   if companion:ne(companion):any() then return points end
   for _, root in ipairs(torch.eig(companion):totable()) do
      if root[2] == 0 then table.insert(points, root[1]) end
   end
   return points
end

-- Each row of `points` is a position, the value there and the slope there.
function interpolation.polyinterp(points, low, high)
   local trials, first, last = {}, points:select(2, 1):min(), points:select(2, 1):max()
   for i, row in ipairs(points:totable()) do trials[i] = {length = row[1], loss = row[2], slope = row[3]} end
   if #trials == 2 and not (low or high) then
      return math.min(math.max(interpolation.cubic_minimum(trials[1], trials[2]) or (first + last) / 2, first), last)
   end
   low, high = low or first, high or last
   local coefficients = fit(trials)
   return interpolation.least({low, high, unpack(turning_points(coefficients))}, low, high, function(position)
      local value = 0
      for i = #coefficients, 1, -1 do value = value * position + coefficients[i] end
      return value
   end)
end

return interpolation
