-- Iterative shrinkage-thresholding with backtracking (Beck and Teboulle, SIAM J. Imaging Sciences 2, 2009).

-- Minimises smooth(x) + rough(x), from zero. shrink(x, L) applies the proximal map of `rough` in place.
local function FistaLS(smooth, rough, shrink, x, params)
   params = params or {}
   params.L = params.L or 0.1
   for _, name in ipairs{'xkm', 'y', 'ply'} do params[name] = (params[name] or x.new()):resizeAs(x):zero() end
   local previous, y, move = params.xkm, params.y, params.ply

   -- Raises L until the quadratic model at y lies above `smooth` at the model's minimum, which it leaves in x.
   local function backtrack()
      local loss, gradient = smooth(y, 'dx')
      for trials = 1, math.huge do
         shrink(x:add(y, -1 / params.L, gradient), params.L)
         local reached = smooth(x)
         move:add(x, -1, y)
         local model = loss + gradient:dot(move) + params.L / 2 * move:dot(move)
         if reached <= model then return trials, model end
         if trials > (params.maxline or 20) then
            x:copy(previous)
            return trials, model
         end
         params.L = params.L * (params.Lstep or 1.5)
      end
   end

   local history, t = {}, 1
   for step = 1, params.maxiter or 50 do
      local trials, model = backtrack()
      local next_t = (1 + math.sqrt(1 + 4 * t ^ 2)) / 2
      y:add(x, params.doFistaUpdate and (t - 1) / next_t or 0, move:add(x, -1, previous))
      previous:copy(x)
      t = next_t

      local entry = {nline = trials, L = params.L, Q = model, Fply = (smooth(y)), Gply = (rough(y))}
      entry.F, history[step] = entry.Fply + entry.Gply, entry
      if params.verbose then
         entry.xk, entry.y = x:clone(), y:clone()
         print(('iter=%d nline=%d L=%g F=%g'):format(step, trials, params.L, entry.F))
      end
      if step > 1 and math.abs(entry.F - history[step - 1].F) <= (params.errthres or 1e-4) then break end
   end
   x:copy(y)
   return y, history
end

return {FistaLS = FistaLS}
