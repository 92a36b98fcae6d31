-- The nngraph package: calling a module or a criterion makes a node for nn.gModule.
require 'nn'
require 'graph'
require 'nngraph._classes'
local fail = require('torch._python').fail
local utils = require 'nngraph.utils'

nngraph = require('nn._core.classes').packages.nngraph

function nn.Module:__call__(...)
   local count, sources = select('#', ...), ...
   if count > 1 then fail('Use {input1, input2} to pass multiple inputs.') end
   if count == 1 and sources == nil then fail(utils.expectingNodeErrorMessage(nil, 'inputs', 1)) end
   if utils.istable(sources) and next(sources) == nil then
      fail('cannot pass an empty table of inputs. To indicate no incoming connections, '
         .. 'leave the second set of parens blank.')
   end
   local node = nngraph.Node{module = self}
   for _, source in ipairs(utils.checkNodes(utils.istable(sources) and sources or {sources}, 'inputs')) do
      node:add(source, true)
   end
   return node
end

function nn.Criterion:__call__(...) return nn.ModuleFromCriterion(self)(...) end

-- `- first - second` chains modules, and `{a, b} - module` joins nodes.
function nn.Module:__unm__() return self() end
function nn.Module.__sub__(sources, module) return module(sources) end
nngraph.Node.__sub__ = nn.Module.__sub__

-- One node whose value has the form of these nested lists of nodes.
function nngraph.nest(nodes, spare)
   if spare ~= nil then fail('Use {input1, input2} to pass multiple inputs.') end
   if torch.type(nodes) == 'nngraph.Node' then return nodes end
   if type(nodes) ~= 'table' or #nodes == 0 then fail('what is this in the nest input? %s', tostring(nodes)) end
   local items = {}
   for i, item in ipairs(nodes) do items[i] = nngraph.nest(item) end
   return (#items == 1 and nngraph.JustTable or nn.Identity)()(items)
end

-- Names the nodes in the caller's local variables after those.
function nngraph.annotateNodes(level)
   for index = 1, math.huge do
      local name, value = debug.getlocal((level or 1) + 1, index)
      if not name then return end
      if torch.type(value) == 'nngraph.Node' and not value.data.annotations.name then value:annotate{name = name} end
   end
end

function nngraph.display(module) graph.dot(module.fg, tostring(module)) end

-- While this is on, a graph that fails is drawn, with the sizes of the values that had reached its nodes.
local PASSES = {}
for _, name in ipairs{'runForwardFunction', 'updateGradInput', 'accGradParameters'} do
   PASSES[name] = nn.gModule[name]
end

function nngraph.setDebug(is_on)
   for name, pass in pairs(PASSES) do
      nn.gModule[name] = not is_on and pass or function(self, ...)
         local ok, result = pcall(pass, self, ...)
         if ok then return result end
         local stem = self.name or ('nngraph_%din_%dout'):format(self.nInputs, #self.outnode.children)
         graph.dot(self.fg, stem, stem)
         error(result, 0)
      end
   end
end

return nngraph
