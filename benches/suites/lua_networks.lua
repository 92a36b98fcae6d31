-- The networks that both Lua Torches run. Each function returns what is timed, which returns a number to compare.
require 'nngraph'
torch.manualSeed(1)

local VOCABULARY, LAYERS, BATCH, LENGTH = 65, 2, 50, 20
local networks = {}

-- One step of a language model, from {characters, cell, hidden, ...} to {cell, hidden, ..., scores}.
local function lstm_step(width)
   local inputs, outputs = {nn.Identity()()}, {}
   local x = nn.LookupTable(VOCABULARY, width)(inputs[1])
   for _ = 1, LAYERS do
      local cell, hidden = nn.Identity()(), nn.Identity()()
      table.insert(inputs, cell)
      table.insert(inputs, hidden)
      local sums = nn.CAddTable(){nn.Linear(width, 4 * width)(x), nn.Linear(width, 4 * width)(hidden)}
      local enter, forget, show, candidate = nn.SplitTable(2)(nn.Reshape(4, width)(sums)):split(4)
      cell = nn.CAddTable(){
         nn.CMulTable(){nn.Sigmoid()(forget), cell}, nn.CMulTable(){nn.Sigmoid()(enter), nn.Tanh()(candidate)},
      }
      x = nn.CMulTable(){nn.Sigmoid()(show), nn.Tanh()(cell)}
      table.insert(outputs, cell)
      table.insert(outputs, x)
   end
   table.insert(outputs, nn.LogSoftMax()(nn.Linear(width, VOCABULARY)(x)))
   return nn.gModule(inputs, outputs)
end

local function zero_state(batch, width)
   local state = {}
   for i = 1, 2 * LAYERS do state[i] = torch.zeros(batch, width) end
   return state
end

-- A rate of 0 does all the work of a step, and keeps every run's loss the same.
local function descend(parameters, gradients) parameters:add(0, gradients) end

function networks.train_lstm(width)
   local step, clones, criterions = lstm_step(width), {}, {}
   local parameters, gradients = step:getParameters()
   for t = 1, LENGTH do
      clones[t], criterions[t] = step:clone('weight', 'bias', 'gradWeight', 'gradBias'), nn.ClassNLLCriterion()
   end
   local text, zeros = torch.LongTensor(LENGTH + 1, BATCH):random(VOCABULARY), zero_state(BATCH, width)
   return function()
      gradients:zero()
      local inputs, state, loss = {}, zeros, 0
      for t = 1, LENGTH do
         inputs[t] = {text[t], unpack(state, 1, #zeros)}
         state = clones[t]:forward(inputs[t])
         loss = loss + criterions[t]:forward(state[#state], text[t + 1])
      end
      local later = {unpack(zeros)}
      for t = LENGTH, 1, -1 do
         later[#zeros + 1] = criterions[t]:backward(clones[t].output[#zeros + 1], text[t + 1])
         later = {unpack(clones[t]:backward(inputs[t], later), 2)}
      end
      descend(parameters, gradients)
      return loss + gradients:norm()
   end
end

function networks.sample_lstm(width)
   local step, zeros = lstm_step(width), zero_state(1, width)
   step:evaluate()
   return function()
      local state, character, total = zeros, torch.LongTensor{1}, 0
      for _ = 1, 100 do
         state = step:forward{character, unpack(state, 1, #zeros)}
         local score, best = state[#state]:max(2)
         character, total = best[1], total + score[1][1]
      end
      return total
   end
end

local function train_classifier(layers, input, classes, steps)
   local model, criterion = nn.Sequential(), nn.ClassNLLCriterion():type(input:type())
   for _, layer in ipairs(layers) do model:add(layer) end
   local parameters, gradients = model:add(nn.LogSoftMax()):type(input:type()):getParameters()
   local labels = torch.LongTensor(input:size(1)):random(classes)
   return function()
      for _ = 1, steps do
         gradients:zero()
         criterion:forward(model:forward(input), labels)
         model:backward(input, criterion:backward(model.output, labels))
         descend(parameters, gradients)
      end
      return criterion.output + gradients:norm()
   end
end

function networks.train_mlp()
   local layers = {nn.Linear(10, 20), nn.Tanh(), nn.Linear(20, 20), nn.ReLU(), nn.Linear(20, 3)}
   return train_classifier(layers, torch.rand(8, 10), 3, 100)
end

function networks.train_convnet()
   return train_classifier({
      nn.SpatialConvolution(3, 16, 5, 5), nn.SpatialBatchNormalization(16), nn.ReLU(true), nn.SpatialMaxPooling(2, 2),
      nn.SpatialConvolution(16, 32, 5, 5), nn.ReLU(true), nn.SpatialMaxPooling(2, 2),
      nn.View(32 * 5 * 5), nn.Linear(32 * 5 * 5, 10),
   }, torch.rand(32, 3, 32, 32):float(), 10, 1)
end

return networks
