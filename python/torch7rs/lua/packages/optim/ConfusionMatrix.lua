-- Counts of predictions: `mat` has a row for each target and a column for each prediction.
local fail = require('torch._python').fail

local ConfusionMatrix = torch.class('optim.ConfusionMatrix')

function ConfusionMatrix:__init(count, classes)
   if type(count) == 'table' then count, classes = #count, count end
   self.nclasses, self.classes = count, classes or {}
   self.mat = torch.LongTensor(count, count)
   self.valids, self.unionvalids = torch.FloatTensor(count), torch.FloatTensor(count)
   -- Torch7 cannot add to a saved matrix that lacks its scratch tensors.
   self._target, self._prediction, self._max = torch.FloatTensor(), torch.FloatTensor(), torch.FloatTensor()
   self._pred_idx, self._targ_idx = torch.LongTensor(), torch.LongTensor()
   ConfusionMatrix.zero(self)
end

function ConfusionMatrix:zero()
   self.mat:zero()
   self.valids:zero()
   self.unionvalids:zero()
   self.totalValid, self.averageValid = 0, 0
end

-- A target below 1 stands for a missing one.
function ConfusionMatrix:_add(prediction, target)
   if target > 0 then
      local row = self.mat[target]
      row[prediction] = row[prediction] + 1
   end
end

local function class_of(scores)
   if type(scores) == 'number' then return scores end
   if scores:dim() ~= 1 then fail('add takes a class or a vector of scores: use batchAdd for a batch') end
   return select(2, scores:float():max(1))[1]
end

function ConfusionMatrix:add(prediction, target) self:_add(class_of(prediction), class_of(target)) end

local function classes_of(batch, what)
   if batch:dim() ~= 1 and batch:dim() ~= 2 then fail('the %s need 1 or 2 dimensions, not %d', what, batch:dim()) end
   local classes = batch:float()
   if batch:dim() == 2 and batch:size(2) > 1 then classes = select(2, classes:max(2)) end
   return classes:long():contiguous():view(-1)
end

function ConfusionMatrix:batchAdd(predictions, targets)
   predictions, targets = classes_of(predictions, 'predictions'), classes_of(targets, 'targets')
   if predictions:size(1) ~= targets:size(1) then
      fail('there are %d predictions for %d targets', predictions:size(1), targets:size(1))
   end
   local known = targets:gt(0)
   if not known:any() then return end
   predictions, targets = predictions[known], targets[known]
   if predictions:min() < 1 or math.max(predictions:max(), targets:max()) > self.nclasses then
      fail('classes must be from 1 to %d', self.nclasses)
   end
   local cells = targets:add(-1):mul(self.nclasses):add(predictions)
   self.mat:view(-1):indexAdd(1, cells, self.mat.new{1}:expand(cells:size(1)))
end

local function mean_where(values, mask)
   return mask:any() and values[mask]:sum() / mask:sum() or 0 / 0
end

function ConfusionMatrix:updateValids()
   local counts = self.mat:double()
   local correct, targets, predictions = counts:diag(), counts:sum(2):view(-1), counts:sum(1):view(-1)
   self.valids:copy(torch.cdiv(correct, targets))
   self.unionvalids:copy(torch.cdiv(correct, targets + predictions - correct))
   self.totalValid = correct:sum() / counts:sum()
   self.averageValid = mean_where(self.valids, targets:gt(0))
   self.averageUnionValid = mean_where(self.unionvalids, targets:gt(0))
end

-- Each row's counts as shares of its sum, and those sums.
local function row_shares(counts)
   local sums = counts:double():sum(2)
   return torch.cdiv(counts:double(), torch.cmax(sums, 1):expandAs(counts)), sums:view(-1)
end

-- The rates of false rejection and acceptance: for all classes (-1 without examples), then for those with examples.
function ConfusionMatrix:farFrr()
   local shares, sums = row_shares(self.mat)
   local seen, unseen, default = sums:gt(0), sums:eq(0), torch.getdefaulttensortype()
   local rejected = (1 - shares:diag()):type(default):maskedFill(unseen, -1)
   local accepted = (shares:sum(1):view(-1) - shares:diag()):div(seen:sum() - 1):type(default):maskedFill(unseen, -1)
   return rejected, accepted, rejected[seen], accepted[seen]
end

function ConfusionMatrix:__tostring__()
   self:updateValids()
   local cell = '%' .. math.max(8, 1 + math.ceil(math.log10(self.mat:max()))) .. 'd'
   local lines = {'ConfusionMatrix:'}
   for target, row in ipairs(self.mat:totable()) do
      for i, count in ipairs(row) do row[i] = cell:format(count) end
      local label = self.classes and self.classes[1] and '\t[class: ' .. (self.classes[target] or '') .. ']' or ''
      table.insert(lines, ('%s[%s]%s  %2.3f%% %s'):format(target == 1 and '[' or ' ', table.concat(row),
         target == self.nclasses and ']' or ' ', self.valids[target] * 100, label))
   end
   table.insert(lines, ' + average row correct: ' .. self.averageValid * 100 .. '% ')
   table.insert(lines, ' + average rowUcol correct (VOC measure): ' .. self.averageUnionValid * 100 .. '% ')
   table.insert(lines, ' + global correct: ' .. self.totalValid * 100 .. '%')
   return table.concat(lines, '\n')
end

-- A picture of each row's shares, with the best class first ('score') or the most frequent ('occurrence').
function ConfusionMatrix:render(sort_mode, display, block, legend_width)
   local image = require 'image'
   block, legend_width = block or 25, legend_width or 200
   local shares, sums = row_shares(self.mat)
   local ranked = ({score = shares:diag(), occurrence = sums})[sort_mode or 'score']
   if not ranked then fail("the sort mode must be 'score' or 'occurrence'") end
   local order, side = select(2, ranked:sort(1, true)):totable(), self.nclasses * block
   local picture = torch.zeros(3, side, side + legend_width)

   local function write(text, row, left, shade)
      image.drawText(picture, text, left + 4, math.floor((row - 0.65) * block),
         {color = {shade, shade, shade}, inplace = true})
   end

   for row, target in ipairs(order) do
      for column, prediction in ipairs(order) do
         local share, top, left = shares[target][prediction], (row - 1) * block, (column - 1) * block
         picture:narrow(2, top + 1, block - 1):narrow(3, left + 1, block - 1):fill(share)
         write(('%02.0f'):format(share * 100), row, left, share > 0.5 and 0 or 255)
      end
      write(('%5.1f%% %s'):format(100 * sums[target] / sums:sum(), self.classes[target] or target), row, side, 255)
   end
   if display then image.display{image = picture, legend = 'Confusion matrix'} end
   return picture
end

return ConfusionMatrix
