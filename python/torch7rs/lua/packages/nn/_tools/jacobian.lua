-- nn.Jacobian and nn.SparseJacobian, with which packages test their layers. A Jacobian has a row for each element of
-- the input or parameter, and a column for each of the output.

local function redraw(x, low, high)
   low, high = low or -2, high or 2
   return x:copy(torch.rand(x:nElement()):mul(high - low):add(low))
end

local function largest_difference(a, b) return a:nElement() == 0 and 0 or (a - b):abs():max() end

-- The matrix of `column(gradOutput)` for each gradOutput that has a single 1.
local function by_columns(module, input, rows, column)
   module:forward(input)
   local unit = module.output.new():resizeAs(module.output)
   local jacobian, elements = torch.Tensor(rows, unit:nElement()), unit:view(-1)
   for i = 1, unit:nElement() do
      elements:zero()[i] = 1
      jacobian:select(2, i):copy(column(unit))
   end
   return jacobian
end

local function central_differences(module, input, elements, step)
   local jacobian = torch.Tensor(elements:nElement(), module:forward(input):nElement())
   local below = torch.Tensor(jacobian:size(2))
   for i = 1, elements:nElement() do
      local value = elements[i]
      elements[i] = value - step
      below:copy(module:forward(input))
      elements[i] = value + step
      jacobian[i]:copy(module:forward(input)):csub(below):div(2 * step)
      elements[i] = value
   end
   return jacobian
end

local function pass_backward(module, input, gradOutput)
   module:zeroGradParameters()
   local gradInput = module:updateGradInput(input, gradOutput)
   module:accGradParameters(input, gradOutput)
   return gradInput
end

-- Each way to take a step must end where the plain one does.
local function test_all_updates(module, input, weight, gradWeight)
   local rate, start, plain = torch.uniform(0.1, 1), module[weight]:clone(), module:clone()
   local gradOutput = torch.rand(plain:forward(input):size())
   pass_backward(plain, input, gradOutput)
   local errors = {}
   for label, count in pairs{[''] = 1, [' [shared]'] = 2} do
      for _, method in ipairs{'accGradParameters', 'accUpdateGradParameters'} do
         local twins, total = {module:clone()}, 0
         if count == 2 then twins[2] = module:clone():share(twins[1], weight) end
         local function each(name, ...)
            for _, twin in ipairs(twins) do twin[name](twin, ...) end
         end
         each('forward', input)
         each('zeroGradParameters')
         each('updateGradInput', input, gradOutput)
         each(method, input, gradOutput, method == 'accUpdateGradParameters' and rate or nil)
         if method == 'accGradParameters' then each('updateParameters', rate) end
         for _, twin in ipairs(twins) do
            total = total + (start - plain[gradWeight] * (rate * count) - twin[weight]):norm()
         end
         errors[method .. label] = total
      end
   end
   return errors
end

-- `values(input)` is the part of an input, or of its gradient, that can vary.
local function toolkit(values)
   local J = {testAllUpdate = test_all_updates}

   local function elements_of(x) return x:dim() == 1 and x or x.new(x):resize(x:nElement()) end

   function J.forward(module, input, parameter, step)
      return central_differences(module, input, elements_of(parameter or values(input)), step or 1e-6)
   end

   function J.backward(module, input, parameter, gradient)
      return by_columns(module, input, (parameter or values(input)):nElement(), function(unit)
         local gradInput = pass_backward(module, input, unit)
         return parameter and gradient or values(gradInput)
      end)
   end

   function J.forwardUpdate(module, input, parameter, step)
      local jacobian = J.forward(module, input, parameter, step):neg()
      return jacobian:add(torch.Tensor(parameter:nElement(), 1):copy(parameter):expandAs(jacobian))
   end

   function J.backwardUpdate(module, input, parameter)
      local parameters = module:parameters()
      local saved = nn.utils.recursiveCopy(nil, parameters)
      local jacobian = by_columns(module, input, parameter:nElement(), function(unit)
         nn.utils.recursiveCopy(parameters, saved)
         module:updateGradInput(input, unit)
         module:accUpdateGradParameters(input, unit, 1)
         return parameter
      end)
      nn.utils.recursiveCopy(parameters, saved)
      return jacobian
   end

   function J.testJacobian(module, input, low, high, step)
      redraw(values(input), low, high)
      return largest_difference(J.forward(module, input, nil, step), J.backward(module, input))
   end

   function J.testJacobianParameters(module, input, parameter, gradient, low, high, step)
      redraw(values(input), low, high)
      redraw(parameter, low, high)
      return largest_difference(J.backward(module, input, parameter, gradient),
         J.forward(module, input, parameter, step))
   end

   function J.testJacobianUpdateParameters(module, input, parameter, low, high, step)
      redraw(values(input), low, high)
      redraw(parameter, low, high)
      return largest_difference(J.backwardUpdate(module, input, parameter),
         J.forwardUpdate(module, input, parameter, step))
   end

   -- How far a saved and loaded copy is out, forward and backward.
   function J.testIO(module, input, low, high)
      local same_input = input:clone()
      local gradOutput = redraw(module:forward(input):clone(), low, high)
      local same_gradOutput = gradOutput:clone()
      pass_backward(module, input, gradOutput)
      local output, gradInput = module.output:clone(), module.gradInput:clone()
      assert(module:clearState() == module, 'clearState did not return self')
      local loaded = torch.deserialize(torch.serialize(module))
      loaded:forward(same_input)
      pass_backward(loaded, same_input, same_gradOutput)
      return largest_difference(output, loaded.output), largest_difference(gradInput, loaded.gradInput)
   end
   return J
end

local Jacobian = toolkit(function(input) return input end)

function Jacobian.backwardDiagHessian(module, input, name)
   local ones = module:forward(input):clone():fill(1)
   module.diagHessianWeight:zero()
   module.diagHessianBias:zero()
   module:updateDiagHessianInput(input, ones)
   module:accDiagHessianParameters(input, ones)
   return module[name]
end

-- For a linear layer, the diagonal is the sum of the squares of each row of the Jacobian.
function Jacobian.linearModuleDiagHessian(module, input, name)
   return by_columns(module, input, module[name]:nElement(), function(unit)
      pass_backward(module, input, unit)
      return module[name]
   end):pow(2):sum(2):view(-1)
end

function Jacobian.testDiagHessian(module, input, gradient_name, hessian_name, low, high)
   redraw(input, low, high)
   module:initDiagHessianParameters()
   local diagonal = Jacobian.backwardDiagHessian(module, input, hessian_name)
   return largest_difference(diagonal, Jacobian.linearModuleDiagHessian(module, input, gradient_name))
end

for _, part in ipairs{'Input', 'Weight', 'Bias'} do
   Jacobian['testDiagHessian' .. part] = function(module, input, ...)
      return Jacobian.testDiagHessian(module, input, 'grad' .. part, 'diagHessian' .. part, ...)
   end
end

-- A sparse input has a row for each index and its value.
return {Jacobian, toolkit(function(input) return input:select(2, 2) end)}
