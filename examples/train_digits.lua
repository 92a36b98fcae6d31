-- Train a small convolutional network on scikit-learn's 8 x 8 digits: the Lua twin of train_digits.py.
--
--     python examples/train_digits.py --dir digits --epochs 0     # only writes digits/digits.t7
--     THREADS=2 torch7rs run examples/train_digits.lua -dir digits -epochs 12
--
-- After each epoch it saves DIR/checkpoint.t7, which either script continues from.
require 'nn'
require 'xlua'

local cmd = torch.CmdLine()
cmd:text('Train a convolutional network on 8 x 8 digits')
cmd:option('-dir', 'digits', "the run's folder")
cmd:option('-data', '', 'the images and labels, if not DIR/digits.t7')
cmd:option('-epochs', 12, 'the epoch to stop after')
cmd:option('-rate', 0.005, 'the learning rate of a new run')
cmd:option('-seed', 1, 'the random seed')
local opt = cmd:parse(arg)

local BATCH_SIZE = 32

local function quit(message)
   io.stderr:write('error: ', message, '\n')
   os.exit(1)
end

local function newModel()
   local model = nn.Sequential()
   for _, planes in ipairs{{1, 16}, {16, 32}} do
      model:add(nn.SpatialConvolution(planes[1], planes[2], 3, 3, 1, 1, 1, 1))
      model:add(nn.SpatialBatchNormalization(planes[2])):add(nn.ReLU()):add(nn.SpatialMaxPooling(2, 2))
   end
   model:add(nn.View(32 * 2 * 2):setNumInputDims(3)):add(nn.Linear(32 * 2 * 2, 10)):add(nn.LogSoftMax())
   return model:float()
end

-- One step of Adam, with the state of optim.adam. Torch7's optim is a separate package, which can replace this.
local function adam(feval, x, state)
   local beta1, beta2, steps = 0.9, 0.999, state.t or 0
   local loss, gradient = feval(x)
   state.m = (state.m or x:clone():zero()):mul(beta1):add(1 - beta1, gradient)
   state.v = (state.v or x:clone():zero()):mul(beta2):addcmul(1 - beta2, gradient, gradient)
   state.t = steps + 1
   local rate = state.learningRate / (1 + steps * state.learningRateDecay)
   x:addcdiv(-rate * math.sqrt(1 - beta2 ^ state.t) / (1 - beta1 ^ state.t), state.m, torch.sqrt(state.v):add(1e-8))
   return x, {loss}
end

-- One pass over the training set in random order. Returns the mean loss.
local function trainEpoch(model, train, state)
   local criterion = nn.ClassNLLCriterion():float()
   local weights, gradients = model:getParameters()
   local batch, labels = torch.FloatTensor(), torch.LongTensor()

   local function feval()
      gradients:zero()
      local scores = model:forward(batch)
      local loss = criterion:forward(scores, labels)
      model:backward(batch, criterion:backward(scores, labels))
      return loss, gradients
   end

   model:training()
   local count, total = train.labels:size(1), 0
   local order = torch.randperm(count)
   for first = 1, count, BATCH_SIZE do
      local size = math.min(BATCH_SIZE, count - first + 1)
      batch:resize(size, 1, 8, 8)
      labels:resize(size)
      for k = 1, size do
         local i = order[first + k - 1]
         batch[k] = train.data[i]
         labels[k] = train.labels[i]
      end
      local _, losses = adam(feval, weights, state)
      total = total + losses[1] * size
      xlua.progress(first + size - 1, count)
   end
   return total / count
end

local function accuracy(model, test)
   model:evaluate()
   local _, guesses = model:forward(test.data):max(2)
   return guesses:view(-1):eq(test.labels):sum() / test.labels:size(1)
end

torch.setnumthreads(tonumber(os.getenv('THREADS') or '') or torch.getnumthreads())

local dataPath = opt.data ~= '' and opt.data or paths.concat(opt.dir, 'digits.t7')
if not paths.filep(dataPath) then
   quit(dataPath .. ' is missing; train_digits.py with --epochs 0 writes it')
end
local digits = torch.load(dataPath)

local made, problem = paths.mkdir(opt.dir)
if not made then quit(problem) end
cmd:log(assert(io.open(paths.concat(opt.dir, 'log.txt'), 'a')), opt)

local path, checkpoint = paths.concat(opt.dir, 'checkpoint.t7'), nil
if paths.filep(path) then
   checkpoint = torch.load(path)
   if not (type(checkpoint) == 'table' and checkpoint.model and checkpoint.state and checkpoint.epoch) then
      quit(path .. ' is not a checkpoint of this script')
   end
   print('continuing after epoch ' .. checkpoint.epoch)
else
   torch.manualSeed(opt.seed)
   checkpoint = {model = newModel(), state = {learningRate = opt.rate, learningRateDecay = 0.005}, epoch = 0}
end

for epoch = checkpoint.epoch + 1, opt.epochs do
   torch.manualSeed(opt.seed + epoch) -- so that a continued run takes the same steps as an unbroken one
   local loss = trainEpoch(checkpoint.model, digits.train, checkpoint.state)
   checkpoint.epoch, checkpoint.accuracy = epoch, accuracy(checkpoint.model, digits.test)
   checkpoint.model:clearState()
   torch.save(path, checkpoint)
   print(('epoch %d: loss %.4f, held-out accuracy %.1f%%'):format(epoch, loss, 100 * checkpoint.accuracy))
end
