-- Telling nodes and lists of them from other things.
local utils = {tableMaxN = table.maxn}

function utils.istorchclass(value) return type(value) == 'table' and torch.typename(value) end
function utils.istable(value) return torch.type(value) == 'table' end

function utils.expectingNodeErrorMessage(value, list, index)
   local place = ('%s[%d] '):format(list, index)
   if value == nil then return place .. 'is nil (typo / bad index?)' end
   if not torch.isTypeOf(value, 'nn.Module') then
      return place .. 'should be an nngraph.Node but is of type ' .. torch.type(value)
   end
   return place .. 'is an nn.Module, specifically a ' .. torch.type(value) .. ', but the only valid thing to pass is '
      .. 'an instance of nngraph.Node. A second pair of parentheses makes a node of a module.'
end

-- Refuses a list with anything else in it.
function utils.checkNodes(nodes, name)
   for i = 1, table.maxn(nodes) do
      if torch.type(nodes[i]) ~= 'nngraph.Node' then
         require('torch._python').fail(utils.expectingNodeErrorMessage(nodes[i], name, i))
      end
   end
   return nodes
end

return utils
