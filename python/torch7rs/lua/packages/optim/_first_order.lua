-- Solvers that take one step from one gradient. The arithmetic is the engine's, and Python's optim shares it.
local python = require 'torch._python'

local fail, K = python.fail, python.engine.kernels

local solvers = {}

local function tables(config, state)
   config = config or {}
   return config, state or config
end

local function evaluate(feval, x)
   local loss, gradient = feval(x)
   if not torch.isTensor(gradient) then fail('feval must return the loss and a gradient tensor') end
   return loss, gradient
end

-- A solver that has nothing to do before it evaluates.
local function stepping(step)
   return function(feval, x, config, state)
      local loss, gradient = evaluate(feval, x)
      step(x, gradient, tables(config, state))
      return x, {loss}
   end
end

-- The tensor that the state keeps under a name, with one value for each parameter.
local function buffer(state, name, x, start)
   if not state[name] then state[name] = x.new(x:size()):fill(start or 0) end
   return state[name]
end

local function annealed_rate(config, steps)
   return (config.learningRate or 1e-3) / (1 + steps * (config.learningRateDecay or 0))
end

local function count_step(state, name)
   state[name] = (state[name] or 0) + 1
end

-- The product with a setting that has one value, of any type, for each parameter.
local function weighted(state, name, weights, values)
   return buffer(state, name, values):copy(weights):cmul(values)
end

function solvers.sgd(feval, x, config, state)
   config, state = tables(config, state)
   local momentum, decay = config.momentum or 0, config.weightDecay or 0
   local dampening, nesterov = config.dampening or momentum, not not config.nesterov
   if nesterov and (momentum <= 0 or dampening ~= 0) then
      fail('Nesterov momentum requires a momentum and zero dampening (dampening defaults to the momentum)')
   end
   state.evalCounter = state.evalCounter or 0
   local rate, rates = annealed_rate(config, state.evalCounter), config.learningRates

   local loss, gradient = evaluate(feval, x)
   if decay == 0 and config.weightDecays then
      gradient:add(weighted(state, 'decayParameters', config.weightDecays, x))
   end
   if momentum == 0 then
      K.sgd_step(x, gradient, decay, rates and 0 or rate)
   else
      local gain = state.dfdx and 1 - dampening or 1
      K.momentum_step(x, gradient, buffer(state, 'dfdx', gradient), decay, rates and 0 or rate, momentum, gain,
         nesterov)
   end
   if rates then
      x:add(-rate, weighted(state, 'deltaParameters', rates, (momentum == 0 or nesterov) and gradient or state.dfdx))
   end
   count_step(state, 'evalCounter')
   return x, {loss}
end

function solvers.nag(feval, x, config, state)
   config, state = tables(config, state)
   local momentum, decay = config.momentum or 0.9, config.weightDecay or 0
   if momentum <= 0 then fail('nag needs a positive momentum') end
   local rate = annealed_rate(config, state.evalCounter or 0)
   if state.dfdx then x:add(momentum, state.dfdx) end

   local loss, gradient = evaluate(feval, x)
   if config.learningRates then
      gradient, decay = weighted(state, 'deltaParameters', config.learningRates, gradient:add(decay, x)), 0
   end
   K.nag_step(x, gradient, buffer(state, 'dfdx', gradient), decay, rate, momentum)
   count_step(state, 'evalCounter')
   return x, {loss}
end

function solvers.asgd(feval, x, config, state)
   config, state = tables(config, state)
   config.eta0, config.lambda = config.eta0 or 1e-4, config.lambda or 1e-4
   config.alpha, config.t0 = config.alpha or 0.75, config.t0 or 1e6

   local loss, gradient = evaluate(feval, x)
   K.asgd_step(x, gradient, buffer(state, 'ax', x), 0, state.eta_t or config.eta0, config.lambda, state.mu_t or 1)
   count_step(state, 't')
   state.eta_t = config.eta0 / (1 + config.lambda * config.eta0 * state.t) ^ config.alpha
   state.mu_t = 1 / math.max(1, state.t - config.t0)
   return x, {loss}, state.ax
end

function solvers.adagrad(feval, x, config, state)
   config, state = tables(config, state)
   local rate = annealed_rate(config, state.evalCounter or 0)
   local loss, gradient = evaluate(feval, x)
   K.adagrad_step(x, gradient, buffer(state, 'paramVariance', gradient), buffer(state, 'paramStd', gradient),
      config.weightDecay or 0, rate)
   count_step(state, 'evalCounter')
   return x, {loss}
end

solvers.adadelta = stepping(function(x, gradient, config, state)
   K.adadelta_step(x, gradient, buffer(state, 'paramVariance', gradient), buffer(state, 'paramStd', gradient),
      buffer(state, 'delta', gradient), buffer(state, 'accDelta', gradient),
      config.weightDecay or 0, config.rho or 0.9, config.eps or 1e-6)
   count_step(state, 'evalCounter')
end)

solvers.rmsprop = stepping(function(x, gradient, config, state)
   K.rmsprop_step(x, gradient, buffer(state, 'm', gradient, config.initialMean), buffer(state, 'tmp', gradient),
      config.weightDecay or 0, config.learningRate or 1e-2, config.alpha or 0.99, config.epsilon or 1e-8)
end)

function solvers.adam(feval, x, config, state)
   config, state = tables(config, state)
   local steps = state.t or 0
   local rate = annealed_rate(config, steps)
   local loss, gradient = evaluate(feval, x)
   K.adam_step(x, gradient, buffer(state, 'm', gradient), buffer(state, 'v', gradient),
      buffer(state, 'denom', gradient), config.weightDecay or 0, rate,
      config.beta1 or 0.9, config.beta2 or 0.999, config.epsilon or 1e-8, steps + 1)
   count_step(state, 't')
   return x, {loss}
end

function solvers.adamax(feval, x, config, state)
   config, state = tables(config, state)
   local loss, gradient = evaluate(feval, x)
   K.adamax_step(x, gradient, buffer(state, 'm', gradient), buffer(state, 'u', gradient), config.weightDecay or 0,
      config.learningRate or 2e-3, config.beta1 or 0.9, config.beta2 or 0.999, config.epsilon or 1e-38,
      (state.t or 0) + 1)
   count_step(state, 't')
   return x, {loss}
end

local function start_rprop(state, gradient, size)
   state.stepsize = gradient.new(gradient:size()):fill(size)
   buffer(state, 'delta', gradient)
   -- Torch7 cannot resume a state that lacks its scratch tensors. It sizes them itself.
   state.sign = gradient.new()
   for _, name in ipairs{'psign', 'nsign', 'zsign', 'dminmax'} do state[name] = torch.ByteTensor() end
end

function solvers.rprop(feval, x, config, state)
   config, state = tables(config, state)
   local losses = {}
   for step = 1, config.niter or 1 do
      local gradient
      losses[step], gradient = evaluate(feval, x)
      if not state.delta then start_rprop(state, gradient, config.stepsize or 0.1) end
      K.rprop_step(x, gradient, state.delta, state.stepsize, 0, config.etaplus or 1.2, config.etaminus or 0.5,
         config.stepsizemin or 1e-6, config.stepsizemax or 50)
   end
   return x, losses
end

return solvers
