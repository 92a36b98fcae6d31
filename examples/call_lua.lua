-- The Lua half of call_lua.py: plain Torch7 code, counting from 1.

-- Leaves the product of a and b in a, and returns its size and a description.
function multiply(a, b, name)
   local product = a * b
   a:resizeAs(product):copy(product)
   return a:size(), ('%s: the largest element is %g'):format(name, a:max())
end
