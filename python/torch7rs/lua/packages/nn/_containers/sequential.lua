-- nn.Container, and nn.Sequential.
local buffers = require 'nn._core.buffers'
local define = require('nn._core.classes').define
local errors = require 'torch._errors'
local fail = require('torch._python').fail

local traced, xpcall = errors.traced, xpcall

local Container, Module = define('nn.Container', 'nn.Module')

function Container:__init(...)
   Module.__init(self, ...)
   self.modules = {}
end

function Container:add(module)
   table.insert(self.modules, module)
   return self
end

function Container:get(index) return self.modules[index] end
function Container:size() return #self.modules end

-- Calls a child's method. An error then says which child it came from, after the position in the script.
function Container:rethrowErrors(module, index, method, ...)
   local ok, result = xpcall(module[method], traced, module, ...)
   if ok then return result end
   errors.rethrow(result, ('\nIn %d module of %s:\n'):format(index, torch.type(self)))
end

function Container:applyToModules(action)
   for _, module in ipairs(self.modules) do action(module) end
end

for _, method in ipairs{'zeroGradParameters', 'updateParameters', 'reset'} do
   Container[method] = function(self, value)
      self:applyToModules(function(module) module[method](module, value) end)
   end
end

for _, method in ipairs{'training', 'evaluate'} do
   Container[method] = function(self)
      self:applyToModules(function(module) module[method](module) end)
      Module[method](self)
      return self
   end
end

function Container:share(other, ...)
   for i, module in ipairs(self.modules) do module:share(other.modules[i], ...) end
   return self
end

local function append(list, value)
   if torch.type(value) ~= 'table' then return table.insert(list, value) end
   for _, item in ipairs(value) do append(list, item) end
end

function Container:parameters()
   local parameters, gradients = {}, {}
   for _, module in ipairs(self.modules) do
      local own, own_gradients = module:parameters()
      if own then
         append(parameters, own)
         append(gradients, own_gradients)
      end
   end
   return parameters, gradients
end

function Container:clearState()
   buffers.release(self, 'output', 'gradInput')
   for _, module in pairs(self.modules or {}) do module:clearState() end
   return self
end

local Sequential = define('nn.Sequential', 'nn.Container')

function Sequential:__len() return #self.modules end

-- Its output and gradInput are those of the modules at its ends.
local function relink(self)
   local first, last = self.modules[1], self.modules[#self.modules]
   if first then
      self.output, self.gradInput = last.output, first.gradInput
   else
      self.output, self.gradInput = torch.Tensor(), torch.Tensor()
   end
   return self
end

function Sequential:insert(module, index)
   if type(module) ~= 'table' then fail('a container holds modules, not a %s', torch.type(module)) end
   local count = #self.modules
   if index and (index < 1 or index > count + 1) then
      fail('position %s is out of range: the index should be contiguous to the %d existing modules', index, count)
   end
   table.insert(self.modules, index or count + 1, module)
   return relink(self)
end

local insert = Sequential.insert

function Sequential:add(module) return insert(self, module) end

function Sequential:remove(index)
   index = index or #self.modules
   if index < 1 or index > #self.modules then fail('index out of range: %s among %d modules', index, #self.modules) end
   table.remove(self.modules, index)
   return relink(self)
end

function Sequential:updateOutput(input)
   local modules, call = self.modules, self.rethrowErrors
   for i = 1, #modules do input = call(self, modules[i], i, 'updateOutput', input) end
   self.output = input
   return input
end

-- With `gives_gradient` the method returns the next gradient. Otherwise an earlier pass has left it in gradInput.
for method, gives_gradient in pairs{
   updateGradInput = true, backward = true, accGradParameters = false, accUpdateGradParameters = false,
} do
   local default_scale = method ~= 'updateGradInput' and 1 or nil
   Sequential[method] = function(self, input, gradient, scale)
      local modules, call = self.modules, self.rethrowErrors
      for i = #modules, 1, -1 do
         local module, module_input = modules[i], input
         if i > 1 then module_input = modules[i - 1].output end
         gradient = call(self, module, i, method, module_input, gradient, default_scale and (scale or default_scale))
         if not gives_gradient then
            gradient = module.gradInput
         elseif method == 'backward' and i > 1 then
            module.gradInput = gradient
         end
      end
      if gives_gradient then
         self.gradInput = gradient
         return gradient
      end
   end
end

function Sequential:__tostring__()
   local steps, lines = {'input'}, {}
   for i, module in ipairs(self.modules) do
      steps[i + 1], lines[i] = '(' .. i .. ')', ('\n  (%d): %s'):format(i, (tostring(module):gsub('\n', '\n  ')))
   end
   return ('nn.Sequential {\n  [%s -> output]%s\n}'):format(table.concat(steps, ' -> '), table.concat(lines))
end
