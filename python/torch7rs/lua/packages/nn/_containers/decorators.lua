-- The containers of one module.
local buffers = require 'nn._core.buffers'
local define = require('nn._core.classes').define
local fail = require('torch._python').fail

local Decorator, Container = define('nn.Decorator', 'nn.Container')
local Module = torch.getmetatable('nn.Module')

function Decorator:__init(module)
   Container.__init(self)
   self.modules[1] = module
end

-- Each pass, and the field that keeps its result.
local PASSES = {
   updateOutput = 'output', updateGradInput = 'gradInput',
   accGradParameters = false, accUpdateGradParameters = false, sharedAccUpdateGradParameters = false,
}

for method, field in pairs(PASSES) do
   Decorator[method] = function(self, ...)
      local module = self.modules[1]
      local result = module[method](module, ...)
      if not field then return end
      self[field] = result
      return result
   end
end

local function labelled(self, detail)
   return ('%s%s @ %s'):format(torch.type(self), detail, tostring(self.modules[1]))
end

function Decorator:__tostring__() return labelled(self, '') end

function Decorator.decorate(class)
   for method in pairs(PASSES) do class[method] = Decorator[method] end
   class.__tostring__ = Decorator.__tostring__
end

-- Gives the module `convert(self, input, gradOutput)` in the passes that accumulate.
local function accumulate_with(class, convert)
   for _, method in ipairs{'accGradParameters', 'accUpdateGradParameters'} do
      class[method] = function(self, input, gradOutput, scale)
         input, gradOutput = convert(self, input, gradOutput)
         Decorator[method](self, input, gradOutput, scale)
      end
   end
end

-- Bottle merges the leading dimensions into one batch.

local Bottle = define('nn.Bottle', 'nn.Decorator')

function Bottle:__init(module, nInputDim, nOutputDim)
   Decorator.__init(self, module)
   self.nInputDim = nInputDim or 2
   self.nOutputDim = nOutputDim or self.nInputDim
   self.dimDelta = self.nInputDim - self.nOutputDim
   self.inShape, self.outShape = torch.Tensor(self.nInputDim), torch.Tensor(self.nOutputDim)
end

local function merged(x, dims)
   local sizes = x:size():totable()
   return x:contiguous():view(-1, unpack(sizes, #sizes - dims + 2))
end

local function bottled(self, input, gradOutput)
   if input:dim() <= self.nInputDim then return input, gradOutput end
   return merged(input, self.nInputDim), gradOutput and merged(gradOutput, self.nOutputDim)
end

function Bottle:updateOutput(input)
   local output = self.modules[1]:updateOutput((bottled(self, input)))
   if input:dim() > self.nInputDim then
      if output:dim() ~= self.nOutputDim then
         fail('Wrong number of output dims on module. Expected: %d but got %d', self.nOutputDim, output:dim())
      end
      local sizes = {unpack(input:size():totable(), 1, input:dim() - self.nInputDim + 1)}
      for dim = 2, output:dim() do sizes[#sizes + 1] = output:size(dim) end
      output = output:contiguous():view(unpack(sizes))
   end
   return buffers.tensor(self, 'output', output):set(output)
end

function Bottle:updateGradInput(input, gradOutput)
   local gradient = self.modules[1]:updateGradInput(bottled(self, input, gradOutput))
   self.gradInput = gradient and buffers.tensor(self, 'gradInput', gradient):set(gradient:contiguous():viewAs(input))
   return self.gradInput
end

accumulate_with(Bottle, bottled)

-- DontCast keeps its module's type, and may convert on the way in and out.

local DontCast = define('nn.DontCast', 'nn.Decorator')

local function type_in(value) return torch.typename(buffers.first(value)) end

local function cast(target, source, name)
   if torch.type(source) == 'table' then
      target = torch.type(target) == 'table' and target or {}
      for key, item in pairs(source) do target[key] = cast(target[key], item, name) end
      return target
   end
   target = torch.type(target) == name and target or torch.getconstructortable(name)()
   return target:resize(source:size()):copy(source)
end

function DontCast:__init(module, castin, castout, moduleType)
   Decorator.__init(self, module)
   self.castin, self.castout, self.moduleType = castin, castout == nil and castin or castout, moduleType
   if (self.castin or self.castout) and not moduleType then
      self.moduleType = type_in(module.output) or type_in((module:parameters()))
         or fail('Cannot extrapolate moduleType. Provide constructor argument 4')
   end
end

local function inward(self, casts, field, value)
   if not casts or type_in(value) == self.moduleType then return value end
   self[field] = cast(self[field], value, self.moduleType)
   return self[field]
end

local function outward(self, casts, field, value)
   self[field] = casts and cast(self[field], value, type_in(self[field]) or self._type) or value
   return self[field]
end

local function cast_operands(self, input, gradOutput)
   return inward(self, self.castin, '_input', input), inward(self, self.castout, '_gradOutput', gradOutput)
end

function DontCast:updateOutput(input)
   return outward(self, self.castout, 'output',
      self.modules[1]:updateOutput(inward(self, self.castin, '_input', input)))
end

function DontCast:updateGradInput(...)
   return outward(self, self.castin, 'gradInput', self.modules[1]:updateGradInput(cast_operands(self, ...)))
end

accumulate_with(DontCast, cast_operands)

function DontCast:type(name)
   if not name then return self._type end
   if self.castout then self.output = cast(nil, self.output, name) end
   if self.castin then self.gradInput = cast(nil, self.gradInput, name) end
   self._type = name
   return self
end

-- NaN says where the first NaN turned up.

local NaN, last_id = define('nn.NaN', 'nn.Decorator'), 0

function NaN.newId()
   last_id = last_id + 1
   return last_id
end

function NaN:__init(module, id)
   Decorator.__init(self, module)
   self.id = id or NaN.newId()
end

function NaN:recursiveIsNaN(value)
   if torch.isTensor(value) then return value:ne(value):sum() > 0 end
   for _, item in pairs(value or {}) do
      if self:recursiveIsNaN(item) then return true end
   end
   return false
end

-- The suspects are pairs of a name and a value, causes first. The last is the result.
local function refuse_nan(self, ...)
   local suspects = {...}
   if not self:recursiveIsNaN(suspects[#suspects][2]) then return suspects[#suspects][2] end
   for _, suspect in ipairs(suspects) do
      if self:recursiveIsNaN(suspect[2]) then fail('NaN found in %s of module :\n%s', suspect[1], tostring(self)) end
   end
end

function NaN:updateOutput(input)
   local output = Decorator.updateOutput(self, input)
   return refuse_nan(self, {'input', input}, {'parameters', (self:parameters())}, {'output', output})
end

function NaN:updateGradInput(input, gradOutput)
   return refuse_nan(self, {'gradOutput', gradOutput},
      {'gradInput', Decorator.updateGradInput(self, input, gradOutput)})
end

function NaN:accGradParameters(...)
   Decorator.accGradParameters(self, ...)
   refuse_nan(self, {'gradParameters', (select(2, self:parameters()))})
end

function NaN:__tostring__() return labelled(self, '(' .. self.id .. ')') end

-- There is one device, so GPU and DataParallelTable only pass things on.

local GPU = define('nn.GPU', 'nn.Container')
Decorator.decorate(GPU)

function GPU:__init(module, device, outdevice)
   Decorator.__init(self, module)
   self.device, self.outdevice, self._type = device, outdevice or device, module:type()
end

function GPU:setDevice(device)
   self.device = device or self.device
   return self
end

function GPU:__tostring__() return labelled(self, '(' .. self.device .. ')') end

function GPU:read(file)
   file:readObject() -- a header, which repeats two of the fields
   Module.read(self, file)
end

function GPU:write(file)
   file:writeObject{self._type, self.device}
   Module.write(self, file)
end

local Parallel = define('nn.DataParallelTable', 'nn.Container', 3)
local Replicas = define('nn.DataParallelTable.Basic')
define('nn.DataParallelTable.Threads', 'nn.DataParallelTable.Basic')

function Replicas:__init(dpt) self.dpt = dpt end
function Replicas:exec(action) return {action(self.dpt.modules[1], 1)} end
function Replicas.applyChanges() end
function Replicas.close() end

function Parallel:__init(dimension, flattenParams)
   Container.__init(self)
   self.dimension = dimension or fail('must specify a dimension!')
   self.typeStr, self.flattenParams, self.usenccl, self.needsSync =
      'torch.CudaTensor', flattenParams or false, false, false
   self.gpuAssignments, self.inputGpu, self.gradOutputGpu, self.outputGpu, self.gradInputGpu = {}, {}, {}, {}, {}
   self.impl = Replicas.new(self)
end

function Parallel:add(module, devices)
   self.modules[1] = self.modules[1] or module
   for _, device in ipairs(type(devices) == 'table' and devices or {devices}) do
      table.insert(self.gpuAssignments, device)
   end
   return self
end

-- Its input may be on the host.
local function on_device(self, value)
   local name = self.modules[1]:type()
   if not (name and name:find('Cuda') and torch.getmetatable(name)) or type_in(value) == name then return value end
   return cast(nil, value, name)
end

function Parallel:updateOutput(input) return Decorator.updateOutput(self, on_device(self, input)) end

for _, method in ipairs{'updateGradInput', 'backward', 'accGradParameters'} do
   Parallel[method] = function(self, input, gradOutput, scale)
      local module = self.modules[1]
      local gradient = module[method](module, on_device(self, input), on_device(self, gradOutput), scale)
      if method ~= 'accGradParameters' and self.gradInput then self.gradInput = gradient end
      return self.gradInput
   end
end

function Parallel:threads() return self end
function Parallel.syncParameters() end
function Parallel.flattenParameters() end
function Parallel:__tostring__() return ('DataParallelTable: %d x %s'):format(#self.gpuAssignments, self.modules[1]) end

function Parallel:read(file, version)
   if version >= 2 then file:readObject() end
   Module.read(self, file)
   self.modules, self.gpuAssignments, self.flattenedParams, self.impl = {self.modules[1]}, {1}, nil, Replicas.new(self)
end

function Parallel:write(file)
   file:writeObject(self.gpuAssignments)
   Module.write(self, file)
end
