-- graph.Node, graph.Edge and graph.Graph. A list of nodes or edges also maps each of them to its place. No walk
-- recurses, since an unrolled network may be thousands of nodes deep.
local classes = require 'nn._core.classes'
local fail = require('torch._python').fail

local Node, Edge, Graph = classes.define('graph.Node'), classes.define('graph.Edge'), classes.define('graph.Graph')

local function enlist(list, item)
   if not list[item] then
      list[#list + 1] = item
      list[item] = #list
   end
   return list[item]
end

local function is_list(value) return torch.type(value) == 'table' end

function Node:__init(data) self.data, self.id, self.children, self.visited, self.marked = data, 0, {}, false, false end

function Node:add(child)
   for _, node in ipairs(is_list(child) and child or {child}) do
      if is_list(node) then self:add(node) else enlist(self.children, node) end
   end
end

function Node:label() return tostring(self.data) end

-- Calls `before` on the way down and `after` on the way up, once for each node. Gives whether it met a cycle.
function Node:visit(before, after)
   local path, progress, is_done, has_cycle = {}, {}, {}, false
   local function enter(node)
      path[#path + 1], progress[node] = node, 0
      if before then before(node) end
   end
   enter(self)
   while path[1] do
      local node = path[#path]
      progress[node] = progress[node] + 1
      local child = node.children[progress[node]]
      if not child then
         path[#path], is_done[node] = nil, true
         if after then after(node) end
      elseif not progress[child] then
         enter(child)
      elseif not is_done[child] then
         has_cycle = true
      end
   end
   return has_cycle
end

function Node:dfs(action) self:visit(nil, action) end
function Node:hasCycle() return self:visit() end

function Node:bfs(action)
   local queue = {}
   enlist(queue, self)
   for _, node in ipairs(queue) do
      action(node)
      for _, child in ipairs(node.children) do enlist(queue, child) end
   end
end

function Node:graph()
   local whole = Graph.new()
   self:bfs(function(node)
      for _, child in ipairs(node.children) do whole:add(Edge.new(node, child)) end
   end)
   return whole
end

function Edge:__init(from, to, weight) self.from, self.to, self.weight = from, to, weight end

function Graph:__init() self.nodes, self.edges = {}, {} end

function Graph:add(edge)
   if type(edge) ~= 'table' then fail('graph.Edge or {graph.Edges} expected') end
   if is_list(edge) then
      for _, item in ipairs(edge) do self:add(item) end
      return
   end
   enlist(self.edges, edge)
   edge.from.id = enlist(self.nodes, edge.from)
   edge.to.id = enlist(self.nodes, edge.to)
   edge.from:add(edge.to)
end

-- A graph of new nodes with the same data, and the new node for each old one.
local function copy(self, reverses)
   local result, twins = Graph.new(), {}
   for _, node in ipairs(self.nodes) do twins[node] = node.new(node.data) end
   for _, edge in ipairs(self.edges) do
      local from, to = twins[edge.from], twins[edge.to]
      result:add(reverses and edge.new(to, from) or edge.new(from, to))
   end
   return result, twins
end

function Graph:clone() return (copy(self, false)) end
function Graph:reverse() return copy(self, true) end

-- The nodes that are at this end of no edge.
local function never_at(self, side)
   local is_there, found = {}, {}
   for _, edge in ipairs(self.edges) do is_there[edge[side]] = true end
   for _, node in ipairs(self.nodes) do found[#found + 1] = not is_there[node] and node or nil end
   return found
end

function Graph:roots() return never_at(self, 'to') end
function Graph:leaves() return never_at(self, 'from') end

function Graph:hasCycle()
   local top = Node.new()
   for _, node in ipairs(self.nodes) do top:add(node) end
   return top:hasCycle()
end

-- A network's parameters lie in this order, so it must be Torch7's: depth first, from the leaves backward.
function Graph:topsort()
   local reversed, twins = self:reverse()
   local originals, sorted, top, roots = {}, {}, Node.new(), reversed:roots()
   for node, twin in pairs(twins) do originals[twin] = node end
   top:add(roots)
   local has_cycle = top:visit(nil, function(twin) sorted[#sorted + 1] = originals[twin] end)
   if has_cycle or #sorted ~= #self.nodes then fail('Graph has cycles') end
   return sorted, reversed, roots
end

local function quoted(text)
   if text:find('^%a+$') then return text end
   return '"' .. text:gsub('[\\"]', '\\%0'):gsub('\n', '\\n') .. '"'
end
classes.packages.graph._dotEscape = quoted

function Graph:todot(title)
   local lines =
      {'digraph G {', title and 'labelloc="t";\nlabel=' .. quoted(title) .. ';' or '', 'node [shape = oval];'}
   for i, node in ipairs(self.nodes) do
      local name, attributes = node.graphNodeName and node:graphNodeName() or 'Node' .. node.id, {}
      for key, value in pairs(node.graphNodeAttributes and node:graphNodeAttributes() or {}) do
         attributes[#attributes + 1] = key .. '=' .. quoted(tostring(value))
      end
      attributes[#attributes + 1] = 'label=' .. quoted(name .. '\n' .. node:label())
      table.sort(attributes)
      lines[#lines + 1] = ('n%d[%s];'):format(i, table.concat(attributes, ' '))
   end
   for _, edge in ipairs(self.edges) do
      lines[#lines + 1] = ('n%d -> n%d;'):format(self.nodes[edge.from], self.nodes[edge.to])
   end
   return table.concat(lines, '\n') .. '\n}'
end
