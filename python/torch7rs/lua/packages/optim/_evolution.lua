-- Solvers that need no gradient. Both leave x alone, and give the best point that they saw as a vector.
local fail = require('torch._python').fail

local solvers = {}

-- The normal distribution that CMA-ES adapts. The constants are from Hansen, The CMA Evolution Strategy: A Tutorial.
local Strategy = {}
Strategy.__index = Strategy

function Strategy.new(mean, sigma, offspring)
   local n, parents = mean:size(1), math.floor(offspring / 2)
   local weights = mean.new():range(1, parents):log():neg():add(math.log(parents + 0.5))
   weights:div(weights:sum())
   local mass = 1 / weights:dot(weights)
   local rank_one, sigma_rate = 2 / ((n + 1.3) ^ 2 + mass), (mass + 2) / (n + mass + 5)
   return setmetatable({
      n = n, offspring = offspring, weights = weights, mass = mass, generation = 0, decomposed = 0,
      path_rate = (4 + mass / n) / (n + 4 + 2 * mass / n), sigma_rate = sigma_rate,
      rank_one = rank_one, rank_mu = math.min(1 - rank_one, 2 * (mass - 2 + 1 / mass) / ((n + 2) ^ 2 + mass)),
      damping = 2 * mass / offspring + 0.3 + sigma_rate,
      mean = mean, sigma = sigma, path = mean.new(n):zero(), sigma_path = mean.new(n):zero(),
      covariance = mean.new():eye(n), axes = mean.new():eye(n), scales = mean.new(n):fill(1),
   }, Strategy)
end

-- A row for each offspring: its distance from the mean, in units of sigma.
function Strategy:sample()
   -- The decomposition takes cubic time, so it waits until the covariance has changed enough.
   if self.generation - self.decomposed > 1 / (self.rank_one + self.rank_mu) / self.n / 10 then
      local variances, axes = torch.symeig(self.covariance, 'V')
      self.scales, self.axes, self.decomposed = variances:cmax(0):sqrt(), axes, self.generation
   end
   local noise = self.mean.new(self.offspring, self.n):normal()
   return noise:cmul(self.scales:view(1, -1):expandAs(noise)) * self.axes:t()
end

local function cumulate(path, rate, mass, step)
   return path:mul(1 - rate):add(math.sqrt(rate * (2 - rate) * mass), step)
end

-- Learns from the best rows of a sample, the very best first.
function Strategy:adapt(steps)
   self.generation = self.generation + 1
   local step = steps:t() * self.weights
   self.mean:add(self.sigma, step)
   local whitened = self.axes * (self.axes:t() * step):cdiv(self.scales)
   local stretch = cumulate(self.sigma_path, self.sigma_rate, self.mass, whitened):norm() ^ 2 / self.n
   -- While sigma is far too small, the path would only inflate the covariance.
   local is_steady = stretch / (1 - (1 - self.sigma_rate) ^ (2 * self.generation)) < 2 + 4 / (self.n + 1)
   cumulate(self.path, self.path_rate, is_steady and self.mass or 0, step)
   local unlearnt = is_steady and 0 or self.path_rate * (2 - self.path_rate)
   local weighted = torch.cmul(steps, self.weights:view(-1, 1):expandAs(steps))
   self.covariance:mul(1 - self.rank_one * (1 - unlearnt) - self.rank_mu)
      :addr(self.rank_one, self.path, self.path):addmm(self.rank_mu, steps:t(), weighted)
   self.sigma = self.sigma * math.exp(math.min(0.6, self.sigma_rate / self.damping * (stretch - 1) / 2))
end

function Strategy:has_collapsed()
   local longest = self.scales:max()
   return longest > 1e7 * self.scales:min() or self.sigma * longest < 1e-11
end

function solvers.cmaes(feval, x, config, state)
   config = state or config or {}
   local n = x:nElement()
   local offspring = config.popsize or 4 + math.floor(3 * math.log(n))
   if not config.sigma or offspring < 2 then fail('cmaes needs sigma, its first step size, and a popsize from 2 up') end
   local most_calls, interval = tonumber(config.maxEval) or 1e3 * n ^ 2, config.verb_disp or 0
   local strategy = Strategy.new(x:double():clone():view(-1), config.sigma, offspring)
   local history, best, least = {(feval(x))}, nil, math.huge

   repeat
      local steps, losses = strategy:sample(), torch.DoubleTensor(offspring)
      local points = torch.add(strategy.mean:view(1, n):expandAs(steps), strategy.sigma, steps):typeAs(x)
      for i = 1, offspring do losses[i] = feval(points[i]:view(x:size())) end
      local sorted, order = losses:sort()
      if not best or sorted[1] < least then best, least = points[order[1]]:clone(), sorted[1] end
      table.insert(history, sorted[1])
      strategy:adapt(steps:index(1, order:narrow(1, 1, strategy.weights:size(1))))

      local calls = strategy.generation * offspring
      if interval > 0 and strategy.generation % interval == 0 then
         print(('<optim.cmaes> %d evaluations, sigma %.1e, loss %g'):format(calls, strategy.sigma, sorted[1]))
      end
      local is_done = calls >= most_calls or sorted[1] <= (config.ftarget or -math.huge)
         or sorted[offspring] - sorted[1] < 1e-12 or strategy:has_collapsed()
   until is_done and strategy.generation >= (config.min_iterations or 1)

   table.insert(history, least)
   return best, history, strategy.generation * offspring
end

-- Differential evolution, in the variant best/1/bin (Storn and Price, J. Global Optimization 11, 1997).
function solvers.de(feval, x, config)
   config = config or {}
   local n, most_calls = x:nElement(), tonumber(config.maxFEs)
   local size = config.popsize or 10 * n
   if not most_calls or size < 3 or most_calls < size then
      fail('de needs a popsize from 3 up, and maxFEs, the number of evaluations, of at least that')
   end
   local generator = torch.Generator()
   torch.manualSeed(generator, 1)
   local members = x.new(size, n):uniform(generator, config.minRegion or -30, config.maxRegion or 30)
   local history, losses, best = x.new(most_calls), {}, 1

   local function other_than(first, second)
      local chosen
      repeat chosen = torch.random(generator, 1, size) until chosen ~= first and chosen ~= second
      return chosen
   end

   local function child_of(parent)
      local first = other_than(parent)
      local mutant = (members[first] - members[other_than(parent, first)]):mul(config.scaleFactor or 0.5)
      local kept = x.new(n):uniform(generator):ge(config.crossoverRate or 0.9)
      kept[torch.random(generator, 1, n)] = 0
      return mutant:add(members[best]):maskedCopy(kept, members[parent]:maskedSelect(kept))
   end

   for call = 1, most_calls do
      local member = (call - 1) % size + 1
      local point = call <= size and members[member] or child_of(member)
      local loss = feval(point)
      history[call] = loss
      if loss ~= loss then loss = math.huge end
      if call <= size or loss <= losses[member] then
         members[member], losses[member] = point, loss
         if loss < losses[best] then best = member end
      end
   end
   return members[best]:clone(), history
end

return solvers
