-- The nn package. The layers that networks spend their time in are shells over the engine's kernels; any other class is
-- fetched from Python when a script first names it.
local python = require 'torch._python'

nn = require('nn._core.classes').packages.nn
package.loaded.nn = nn
nn.utils = require 'nn.utils'

require 'nn._core.module'
for name in ('sequential branches decorators'):gmatch('%a+') do require('nn._containers.' .. name) end
for name in ('activations dense convolutions planes scaling shapes tables criterions'):gmatch('%a+') do
   require('nn._layers.' .. name)
end
require 'nn.THNN'
require 'nn._tools.trainer'
nn.Jacobian, nn.SparseJacobian = unpack(require 'nn._tools.jacobian')
nn.hessian = require 'nn._tools.hessian'

nn.tables = {}
for _, name in ipairs{'full', 'oneToOne', 'random'} do
   nn.tables[name] = function(...) return require('nn._core.python').tables[name](...):real() end
end

function python.adapters.nn(model) return require('nn._core.python').copy_model(model) end

-- Torch7's nn builds this layer as it loads, and a script that has seeded by then counts on the numbers that follow.
nn.Linear(1, 2)

return nn
