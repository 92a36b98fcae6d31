-- The classes that a saved graph may hold.
require 'graph._classes'
require 'nngraph._gmodule'
local buffers = require 'nn._core.buffers'
local define = require('nn._core.classes').define
local python = require 'torch._python'

local fail = python.fail

local Node, GraphNode = define('nngraph.Node', 'graph.Node')

-- The script's line that led here.
local function script_position()
   for level = 2, math.huge do
      local frame = debug.getinfo(level, 'Sl')
      if not frame then return '' end
      if python.is_script(frame) then
         return ('[%s]:%d'):format(frame.short_src, frame.currentline)
      end
   end
end

-- A node's children are its sources. Its `data` is shared with its twin in the reversed graph, and there `mapindex`
-- lists the sources' data, and gives each one's place.
function Node:__init(data)
   GraphNode.__init(self, data)
   data.annotations, data.mapindex, data.reverseMap = data.annotations or {}, data.mapindex or {}, data.reverseMap or {}
   data.annotations._debugLabel = data.annotations._debugLabel or script_position() .. '_'
end

function Node:add(child, is_source)
   GraphNode.add(self, child)
   if not is_source then return end
   local sources = self.data.mapindex
   if sources[child.data] then fail("Don't pass the same input twice.") end
   sources[#sources + 1] = child.data
   sources[child.data], child.data.reverseMap[self] = #sources, true
end

local function node_after(source, data, label)
   data.annotations = {_debugLabel = label}
   local node = Node.new(data)
   node:add(source, true)
   return node
end

local JustElement = define('nngraph.JustElement', 'nn.Module')

function Node:split(count)
   if count == 1 then return node_after(self, {module = JustElement.new()}) end
   local label, parts = self.data.annotations._debugLabel, {}
   local fork = node_after(self, {nSplitOutputs = count}, ('%s split at %s-mnode'):format(label, script_position()))
   for i = 1, count do parts[i] = node_after(fork, {selectindex = i, input = {}}, label .. '-' .. i) end
   return unpack(parts)
end

function Node:annotate(annotations)
   for key, value in pairs(annotations) do self.data.annotations[key] = value end
   return self
end

function Node:graphNodeName()
   local name = self.data.annotations.name
   return name and ('%s (%d)'):format(name, self.id) or 'Node' .. self.id
end

function Node:graphNodeAttributes()
   local annotations = self.data.annotations
   local attributes = annotations.graphAttributes or {}
   annotations.graphAttributes, attributes.tooltip = attributes, attributes.tooltip or annotations._debugLabel
   return attributes
end

local function summary(value)
   if torch.isTensor(value) then
      local flag = value:nElement() > 0 and value:ne(value):any() and 'NaN' or ''
      return ('%s[%s]%s'):format(value:type():match('%a+$'), table.concat(value:size():totable(), 'x'), flag)
   end
   if torch.type(value) ~= 'table' then return tostring(value) end
   local items = {}
   for i, item in ipairs(value) do items[i] = summary(item) end
   return '{' .. table.concat(items, ',') .. '}'
end

function Node:label()
   local description = self.data.annotations.description
   local lines = {description and 'desc = ' .. description}
   for _, key in ipairs{'module', 'selectindex', 'nSplitOutputs', 'input', 'gradOutput'} do
      lines[#lines + 1] = self.data[key] and key .. ' = ' .. summary(self.data[key])
   end
   return table.concat(lines, '\n')
end

-- These two unwrap a table of one item, and wrap one.

local function unwrap(self, field, list)
   self[field] = #list == 1 and list[1] or fail('expecting one element')
   return list[1]
end

local function wrap(self, field, item)
   buffers.list(self, field)[1] = item
   return self[field]
end

local JustTable = define('nngraph.JustTable', 'nn.Module')

function JustElement:updateOutput(input) return unwrap(self, 'output', input) end
function JustElement:updateGradInput(_, gradOutput) return wrap(self, 'gradInput', gradOutput) end
function JustTable:updateOutput(input) return wrap(self, 'output', input) end
function JustTable:updateGradInput(_, gradOutput) return unwrap(self, 'gradInput', gradOutput) end
JustElement.clearState, JustTable.clearState = nn.Identity.clearState, nn.Identity.clearState

-- A criterion as a module of {prediction, target}.
local FromCriterion, Module = define('nn.ModuleFromCriterion', 'nn.Module')

function FromCriterion:__init(criterion)
   Module.__init(self)
   self.criterion, self.output, self.gradInput = criterion, torch.Tensor(1), {torch.Tensor(), torch.Tensor()}
end

function FromCriterion:updateOutput(input)
   return self.output:resize(1):fill((self.criterion:updateOutput(input[1], input[2])))
end

function FromCriterion:updateGradInput(input, gradOutput)
   local gradient, gradInput = self.criterion:updateGradInput(input[1], input[2]), buffers.list(self, 'gradInput')
   nn.utils.recursiveAdd(buffers.zeros(gradInput, 1, gradient), gradOutput[1], gradient)
   buffers.zeros(gradInput, 2, input[2])
   return gradInput
end
