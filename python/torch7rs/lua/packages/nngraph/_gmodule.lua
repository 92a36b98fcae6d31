-- nn.gModule. Its schedule is the two sorted lists of nodes. Values travel in the lists `input` and `gradOutput` of
-- each node's data, where scripts look for them.
local buffers = require 'nn._core.buffers'
local python = require 'torch._python'
local utils = require 'nngraph.utils'

local fail, add = python.fail, python.engine.functions.add
local gModule, Container = require('nn._core.classes').define('nn.gModule', 'nn.Container')
local type = type

local function check_all_used(nodes)
   local is_in_graph = {}
   for _, node in ipairs(nodes) do is_in_graph[node.data] = true end
   for _, node in ipairs(nodes) do
      local data = node.data
      if data.nSplitOutputs and data.nSplitOutputs ~= #node.children then
         fail('%d of split(%d) outputs from the node declared at %s are unused', data.nSplitOutputs - #node.children,
            data.nSplitOutputs, data.annotations._debugLabel)
      end
      for user in pairs(data.reverseMap) do
         if not is_in_graph[user.data] then
            fail('node declared on %s does not connect to gmodule output', user.data.annotations._debugLabel)
         end
      end
   end
end

local function list_modules(self)
   self.modules = {}
   for _, node in ipairs(self.forwardnodes) do self.modules[#self.modules + 1] = node.data.module end
end

function gModule:__init(inputs, outputs)
   Container.__init(self)
   local new_node = torch.getconstructortable('nngraph.Node')
   local entry, exit = new_node{input = {}}, new_node{input = {}}
   for _, node in ipairs(utils.checkNodes(outputs, 'outputs')) do exit:add(node, true) end
   if #utils.checkNodes(inputs, 'inputs') == 0 then fail('a graph needs an input') end
   for i, source in ipairs(#inputs == 1 and {entry} or {entry:split(#inputs)}) do
      if #inputs > 1 and inputs[i].children[1] then fail('an input should have no inputs') end
      inputs[i]:add(source, true)
   end

   self.outnode, self.nInputs, self.verbose, self.bg = exit, #inputs, false, exit:graph()
   self.fg = self.bg:reverse()
   for _, root in ipairs(self.fg:roots()) do
      if root.data == entry.data then
         self.innode = root
      elseif torch.type(root.data.module) ~= 'nnop.Parameters' then
         fail('the node declared on %s has no source, and is not among the inputs', root.data.annotations._debugLabel)
      end
   end
   if not self.innode then fail('the outputs do not depend on the inputs') end
   self.forwardnodes, self.backwardnodes = self.fg:topsort(), self.bg:topsort()
   check_all_used(self.forwardnodes)
   for _, node in ipairs(self.forwardnodes) do node.data.forwardNodeId = node.id end
   list_modules(self)
   self.output, self.gradInput = #outputs > 1 and exit.data.input or nil, nil
end

-- A node with one source takes its value as it is, and one with several takes their list.
local function input_of(data)
   local input = data.input or {}
   if #data.mapindex == 1 then return input[1] end
   return input
end

local function count_of(value) return type(value) == 'table' and #value or 1 end

function gModule:runForwardFunction(method, input)
   local count, entry = self.nInputs or #self.innode.children, self.innode.data
   if count > 1 and count_of(input) ~= count then fail('Got %d inputs instead of %d', count_of(input), count) end
   local given = buffers.list(entry, 'input', count)
   for i = 1, count do given[i] = count == 1 and input or input[i] end

   local nodes, is_named = self.forwardnodes, type(method) == 'string'
   for i = 1, #nodes do
      local data, users = nodes[i].data, nodes[i].children
      local module, value = data.module, data == entry and (count == 1 and input or given) or input_of(data)
      if module then
         value = (is_named and module[method] or method)(module, value)
      elseif data.selectindex then
         value = value[data.selectindex]
      elseif data.nSplitOutputs and count_of(value) ~= data.nSplitOutputs then
         fail('split(%d) cannot split %s outputs', data.nSplitOutputs, count_of(value))
      end
      for j = 1, #users do
         local user = users[j].data
         if not user.input then user.input = {} end
         user.input[user.mapindex[data]] = value
      end
   end
   self.output = input_of(self.outnode.data)
   return self.output
end

function gModule:updateOutput(input) return self:runForwardFunction('updateOutput', input) end

-- The sum of the gradients that a node's users gave it.
local function total_gradient(data)
   local gradients = data.gradOutput
   local first, count = gradients[1], #gradients
   if count <= 1 then return first end
   local is_nested = type(first) == 'table'
   if is_nested then
      buffers.copy(data, 'gradOutputBuffer', first)
   else
      add(buffers.tensor(data, 'gradOutputBuffer', first), first, gradients[2])
   end
   for i = is_nested and 2 or 3, count do buffers.add(data, 'gradOutputBuffer', gradients[i]) end
   return data.gradOutputBuffer
end

local function check_gradient_count(self, gradOutput)
   local count = #self.outnode.children
   if count > 1 and count_of(gradOutput) ~= count then
      fail('Got %d gradOutputs instead of %d', count_of(gradOutput), count)
   end
end

function gModule:updateGradInput(_, gradOutput)
   check_gradient_count(self, gradOutput)
   local nodes = self.backwardnodes
   for i = 1, #nodes do buffers.list(nodes[i].data, 'gradOutput', 0) end
   self.outnode.data.gradOutput[1] = gradOutput
   for i = 1, #nodes do
      local data = nodes[i].data
      local sources, gradient = data.mapindex, total_gradient(data)
      if data.selectindex then
         buffers.list(sources[1].gradOutput, 1)[data.selectindex] = gradient
      else
         if data.module then gradient = data.module:updateGradInput(input_of(data), gradient) end
         for j = 1, #sources do
            local received = sources[j].gradOutput
            if #sources == 1 then received[#received + 1] = gradient else received[#received + 1] = gradient[j] end
         end
      end
   end
   self.gradInput = self.innode.data.gradOutput[1]
   return self.gradInput
end

for _, method in ipairs{'accGradParameters', 'accUpdateGradParameters'} do
   gModule[method] = function(self, _, gradOutput, scale)
      check_gradient_count(self, gradOutput)
      local nodes = self.backwardnodes
      for i = 1, #nodes do
         local data = nodes[i].data
         local module, gradients = data.module, data.gradOutput
         if module then
            module[method](module, input_of(data), gradients[2] and data.gradOutputBuffer or gradients[1], scale)
         end
      end
   end
end

function gModule:replace(callback)
   local replacement = callback(self)
   for _, node in ipairs(self.forwardnodes) do
      node.data.module = node.data.module and node.data.module:replace(callback)
   end
   list_modules(self)
   return replacement
end

-- Calls `action` on each module and the one in its place in a graph of the same structure.
function gModule:map(other, action)
   for i, node in ipairs(self.forwardnodes) do
      local twin = other.forwardnodes[i]
      if not twin or node.data.module and not twin.data.module then
         fail('trying to map another gModule with a different structure')
      end
      if node.data.module then action(node.data.module, twin.data.module) end
   end
end

local STRUCTURE = {bg = true, fg = true, forwardnodes = true, backwardnodes = true}
local VALUES = {'input', 'gradOutput', 'gradOutputBuffer'}

function gModule:type(name, cache)
   if not name then return self._type end
   cache = cache or {}
   for key, value in pairs(self) do
      if not STRUCTURE[key] then self[key] = nn.utils.recursiveType(value, name, cache) end
   end
   for _, node in ipairs(self.forwardnodes) do
      for _, key in ipairs(VALUES) do node.data[key] = nn.utils.recursiveType(node.data[key], name, cache) end
   end
   self._type = name
   return self
end

function gModule:clearState()
   for _, node in ipairs(self.forwardnodes) do
      for _, key in ipairs(VALUES) do node.data[key] = nil end
   end
   return Container.clearState(self)
end

-- The oldest files have no list of modules.
function gModule:__index__(key)
   if key ~= 'modules' or not rawget(self, 'forwardnodes') then return false end
   list_modules(self)
   return self.modules, true
end

function gModule:__tostring__() return self.name or torch.type(self) end
