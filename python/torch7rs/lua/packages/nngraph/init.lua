-- The nngraph package: calling a module makes a node for nn.gModule.
require 'nn'
local binding = require 'nn._binding'

nngraph = binding.packages.nngraph

local Module, Node = torch.getmetatable('nn.Module'), torch.getmetatable('nngraph.Node')

Module.__call__ = binding.method('nn.Module', '__call__')

-- `- first - second` chains modules, and `{a, b} - module` joins nodes.
function Module:__unm__() return self() end
function Module.__sub__(sources, module) return module(sources) end
Node.__sub__ = Module.__sub__

return nngraph
