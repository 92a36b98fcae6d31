-- Trains one example at a time on a dataset that has size(), and {input, target} under 1 to size().
local StochasticGradient = require('nn._core.classes').define('nn.StochasticGradient')

function StochasticGradient:__init(module, criterion)
   self.module, self.criterion = module, criterion
   self.learningRate, self.learningRateDecay, self.maxIteration = 0.01, 0, 25
   self.shuffleIndices, self.verbose = true, true
end

local function learn(self, example, rate)
   local input, target = example[1], example[2]
   local output = self.module:forward(input)
   local loss = self.criterion:forward(output, target)
   self.module:backwardUpdate(input, self.criterion:backward(output, target), rate)
   if self.hookExample then self:hookExample(example) end
   return loss
end

function StochasticGradient:train(dataset)
   local count = dataset:size()
   local order, iteration = torch.randperm(count, 'torch.LongTensor'), 0
   local mean_loss
   print('# StochasticGradient: training')
   repeat
      iteration = iteration + 1
      local rate = self.learningRate / (iteration == 1 and 1 or 1 + iteration * self.learningRateDecay)
      local total = 0
      for i = 1, count do total = total + learn(self, dataset[self.shuffleIndices and order[i] or i], rate) end
      mean_loss = total / count
      if self.hookIteration then self:hookIteration(iteration, mean_loss) end
      if self.verbose then print('# current error = ' .. mean_loss) end
   until self.maxIteration > 0 and iteration >= self.maxIteration
   print('# StochasticGradient: you have reached the maximum number of iterations')
   print('# training error = ' .. mean_loss)
end
