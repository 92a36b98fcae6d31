-- Lua's arithmetic operators on tensors.
local python = require 'torch._python'

local engine, fail = python.engine, python.fail
local class_of, functions, methods = engine.class_of, engine.functions, engine.tensor_methods

local operators = {}

local function number(value, symbol)
   return tonumber(value) or fail('%s needs a number here, not %s', symbol, class_of(value) or type(value))
end

function operators.__add__(a, b)
   if not class_of(a) then a, b = b, a end
   return functions.add(a, class_of(b) and b or number(b, '+'))
end

function operators.__sub__(a, b)
   if not class_of(a) then return methods.add(functions.mul(b, -1), number(a, '-')) end
   if class_of(b) then return functions.csub(a, b) end
   return functions.add(a, -number(b, '-'))
end

function operators.__unm__(x) return functions.mul(x, -1) end
function operators.__div__(x, divisor) return functions.div(x, number(divisor, '/')) end
function operators.__mod__(x, divisor) return functions.remainder(x, number(divisor, '%')) end

local PRODUCTS = {{functions.dot}, {functions.mv, functions.mm}}

function operators.__mul__(a, b)
   if not class_of(a) then a, b = b, a end
   if not class_of(b) then return functions.mul(a, number(b, '*')) end
   local left, right = methods.dim(a), methods.dim(b)
   local product = PRODUCTS[left] and PRODUCTS[left][right]
   if not product then fail('multiplication between %dD and %dD tensors is not supported', left, right) end
   return product(a, b)
end

return operators
