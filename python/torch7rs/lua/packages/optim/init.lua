-- The optim package. A solver is called as optim.sgd(feval, x, config, state), where feval(x) gives the loss and its
-- gradient. Without a state, the config is one. Settings and fields of states have Torch7's names.
require 'torch'
require 'xlua'

optim = {}

for _, part in ipairs{'first_order', 'lbfgs', 'wolfe', 'cg', 'fista', 'evolution', 'checkgrad'} do
   for name, solver in pairs(require('optim._' .. part)) do optim[name] = solver end
end
optim.polyinterp = require('optim._interpolation').polyinterp

require 'optim.ConfusionMatrix'
require 'optim.Logger'

return optim
