-- Limited-memory BFGS (Nocedal and Wright, Numerical Optimization, section 7.2).
local LEAST_CURVATURE = 1e-10

-- The latest moves and the changes of gradient that they caused stand for the inverse Hessian. Torch7's names are the
-- wrong way round: `old_dirs` are the moves and `old_stps` the changes.
local function observe(state, gradient, capacity)
   local move, change = state.d:mul(state.t), state.g_old:mul(-1):add(gradient)
   local curvature = change:dot(move)
   if curvature > LEAST_CURVATURE then
      state.Hdiag = curvature / change:dot(change)
      table.insert(state.old_dirs, move)
      table.insert(state.old_stps, change)
      state.d, state.g_old = nil, nil
   end
   -- The memory of a pair that is dropped serves for the next one.
   while #state.old_dirs > capacity do
      state.d, state.g_old = table.remove(state.old_dirs, 1), table.remove(state.old_stps, 1)
   end
   return move
end

-- Minus the inverse Hessian times the gradient, by the two-loop recursion. `curvatures` is a cache, by move.
local function descent(state, gradient, curvatures)
   local moves, changes, shares = state.old_dirs, state.old_stps, {}
   local direction = (state.d or gradient.new()):mul(gradient, -1)
   for i = #moves, 1, -1 do
      curvatures[moves[i]] = curvatures[moves[i]] or changes[i]:dot(moves[i])
      shares[i] = moves[i]:dot(direction) / curvatures[moves[i]]
      direction:add(-shares[i], changes[i])
   end
   direction:mul(state.Hdiag)
   for i, move in ipairs(moves) do direction:add(shares[i] - changes[i]:dot(direction) / curvatures[move], move) end
   return direction
end

local function lbfgs(feval, x, config, state)
   config = config or {}
   state = state or config
   local most_steps = tonumber(config.maxIter) or 20
   local most_calls = tonumber(config.maxEval) or most_steps * 1.25
   local flat, tiny = config.tolFun or 1e-5, config.tolX or 1e-9
   local line_search = type(config.lineSearch) == 'function' and config.lineSearch
   local curvatures = setmetatable({}, {__mode = 'k'})
   state.funcEval, state.nIter = state.funcEval or 0, state.nIter or 0
   state.dir_bufs, state.stp_bufs = nil, nil -- Torch7's spare memory, which it makes again.

   local loss, gradient = feval(x)
   local losses, calls = {loss}, 0

   local function count(more)
      calls, state.funcEval = calls + more, state.funcEval + more
   end

   -- Gives the reason to stop, if there is one.
   local function iterate(is_last)
      local length = config.learningRate or 1
      if state.nIter == 0 or not state.t then
         state.old_dirs, state.old_stps, state.Hdiag = {}, {}, 1
         length = length * math.min(1, 1 / gradient:norm(1))
      else
         curvatures[observe(state, gradient, config.nCorrection or 100)] = nil
      end
      local direction = descent(state, gradient, curvatures)
      state.nIter, state.d, state.f_old = state.nIter + 1, direction, loss
      state.g_old = (state.g_old or gradient.new(gradient:size())):copy(gradient)
      local slope = gradient:dot(direction)
      if slope > -tiny then return 'slope below tolX' end

      if line_search then
         local searched
         loss, gradient, x, length, searched =
            line_search(feval, x, length, direction, loss, gradient, slope, config.lineSearchOptions)
         table.insert(losses, loss)
         count(searched)
      else
         x:add(length, direction)
      end
      state.t = length
      -- The next call starts by evaluating, perhaps on another batch, so the last step does not.
      if is_last then return 'reached max number of iterations' end
      if not line_search then
         loss, gradient = feval(x)
         table.insert(losses, loss)
         count(1)
      end

      if calls >= most_calls then return 'max nb of function evals' end
      if gradient:norm(1) <= flat then return 'optimality condition below tolFun' end
      if direction:norm(1) * math.abs(length) <= tiny then return 'step size below tolX' end
      if math.abs(loss - state.f_old) < tiny then return 'function value changing less than tolX' end
   end

   local function report(reason)
      if config.verbose then print('<optim.lbfgs> ', reason) end
   end

   count(1)
   if gradient:norm(1) <= flat then
      report('optimality condition below tolFun')
      return x, losses
   end
   for step = 1, most_steps do
      local reason = iterate(step == most_steps)
      if reason then
         report(reason)
         break
      end
   end
   return x, losses, calls
end

return {lbfgs = lbfgs}
