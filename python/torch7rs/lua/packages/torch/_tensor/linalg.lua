-- The strides of Torch7's linear algebra, on which scripts rely when they view a result or read its storage.
local python = require 'torch._python'

local engine, torch = python.engine, package.loaded.torch
local methods = engine.tensor_methods

-- A letter for each result: by Columns as LAPACK left it, by Rows, or no matrix.
local ORDERS = {
   eig = 'RC', gels = 'CC', geqrf = 'C', gesv = 'CC', inverse = 'C', orgqr = 'C', ormqr = 'C', potrf = 'C', potri = 'C',
   potrs = 'C', pstrf = 'C', qr = 'CR', svd = 'C-R', symeig = '-C', trtrs = 'CC',
}

local function occurrences(x, ...)
   local count = 0
   for _, argument in pairs{...} do count = count + (rawequal(argument, x) and 1 or 0) end
   return count
end

local function arrange(x, order)
   local rows, columns = methods.size(x, 1), methods.size(x, 2)
   local row_stride, column_stride = columns, 1
   if order == 'C' then row_stride, column_stride = 1, rows end
   if methods.stride(x, 1) == row_stride and methods.stride(x, 2) == column_stride then return end
   local storage = methods.storage(x)
   if #storage ~= rows * columns then return end -- It is a part of another tensor, which must see the right values.
   local values = methods.clone(x)
   methods.copy(methods.set(x, storage, 1, rows, row_stride, columns, column_stride), values)
end

for name, orders in pairs(ORDERS) do
   local compute = engine.functions[name]
   torch[name] = function(...)
      local results = {compute(...)}
      for nth, x in ipairs(results) do
         local order = orders:sub(nth, nth)
         -- A result that is also an input keeps its strides.
         if order:find('%u') and methods.dim(x) == 2 and occurrences(x, ...) < 2 then arrange(x, order) end
      end
      return unpack(results)
   end
end
