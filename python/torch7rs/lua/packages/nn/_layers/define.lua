-- What the layers' definitions share.
local classes = require 'nn._core.classes'
local python = require 'torch._python'

local dimensions, fail = python.engine.tensor_methods.dim, python.fail
local Module = torch.getmetatable('nn.Module')

local define = {}

-- Sets fields from arguments, by a list such as 'kW, dW=kW, padW=0, groups?'. A default is a number, true, false or an
-- earlier field, and what has none must be given. Where a number is meant, a numeric string is one.
function define.fields(list)
   local parameters = {}
   for name, mark, default in list:gmatch('([%w_]+)([=?]?)([^, ]*)') do
      parameters[#parameters + 1] = {name = name, is_required = mark == '', default = mark == '=' and default}
   end
   return function(self, ...)
      for i, parameter in ipairs(parameters) do
         local value, default = select(i, ...), parameter.default
         if value == nil and parameter.is_required then
            fail('%s: argument %d (%s) is missing', torch.type(self), i, parameter.name)
         elseif default == 'true' or default == 'false' then
            if value == nil then value = default == 'true' end
         elseif not value and default then
            value = tonumber(default) or self[default]
         end
         self[parameter.name] = type(value) == 'string' and tonumber(value) or value
      end
   end
end

-- A class whose constructor sets the fields in `list`, then calls `finish(self, ...)`. With no list it is inherited.
function define.layer(name, list, options)
   options = options or {}
   local class = classes.define(name, options.parent or 'nn.Module', options.version)
   if list then
      local set_fields = define.fields(list)
      function class:__init(...)
         Module.__init(self)
         set_fields(self, ...)
         if options.finish then options.finish(self, ...) end
      end
   end
   if options.buffers then
      function class:clearState() return Module.clearState(nn.utils.clear(self, options.buffers)) end
   end
   return class
end

-- Sizes given one by one, or as a LongStorage or a list.
function define.sizes(first, ...)
   if torch.isStorage(first) then return first:totable() end
   return type(first) == 'table' and first or {first, ...}
end

-- Gives a layer zeroed parameters and gradients of these sizes, and draws the parameters.
function define.parameters(self, weight, bias)
   if weight then self.weight, self.gradWeight = torch.Tensor(unpack(weight)), torch.Tensor(unpack(weight)) end
   if bias then self.bias, self.gradBias = torch.Tensor(unpack(bias)), torch.Tensor(unpack(bias)) end
   self:reset()
end

-- The usual reset: weight, then bias, uniform within 1 / sqrt(fan_in(self)).
function define.uniform_reset(fan_in)
   return function(self, stdv)
      local bound = stdv and stdv * math.sqrt(3) or 1 / math.sqrt(fan_in(self))
      if self.weight then self.weight:uniform(-bound, bound) end
      if self.bias then self.bias:uniform(-bound, bound) end
      return self
   end
end

function define.no_bias(self)
   self.bias, self.gradBias = nil, nil
   return self
end

-- A method that sets a field to `value`, or else to its argument, and returns the layer.
function define.setter(field, value)
   return function(self, argument)
      if value == nil then self[field] = argument else self[field] = value end
      return self
   end
end

-- A layer's `dimension` in `x`: from the end if negative, and one further on if `x` is a batch of `nInputDims`.
function define.dimension(self, x)
   local dim, sample_dims = self.dimension, rawget(self, 'nInputDims')
   if dim < 0 then return dimensions(x) + dim + 1 end
   return sample_dims and dimensions(x) == sample_dims + 1 and dim + 1 or dim
end

return define
