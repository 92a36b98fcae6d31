-- Compares feval's gradient with central differences. Gives their relative distance, the gradient and the estimate.
local function checkgrad(feval, x, eps)
   eps = eps or 1e-7
   local gradient = select(2, feval(x)):clone():resize(x:size()) -- feval may refill its own.
   local estimate = gradient.new(x:size())
   local estimates, index = estimate:view(-1), {}

   local function loss_at(value)
      x[index] = value
      local loss = feval(x)
      return torch.isTensor(loss) and loss:sum() or loss
   end

   for nth = 1, x:nElement() do
      local rest = nth - 1
      for dim = x:dim(), 1, -1 do index[dim], rest = rest % x:size(dim) + 1, math.floor(rest / x:size(dim)) end
      local value = x[index]
      estimates[nth] = (loss_at(value + eps) - loss_at(value - eps)) / (2 * eps)
      x[index] = value
   end
   return gradient:dist(estimate) / (gradient + estimate):norm(), gradient, estimate
end

return {checkgrad = checkgrad}
