-- The graph package, on which nngraph stands.
local python = require 'torch._python'
require 'graph._classes'

graph = require('nn._core.classes').packages.graph

function graph.graphvizFile(g, algorithm, name)
   python.import('formats.graphviz').render(g:todot(), algorithm or 'dot', name)
end

-- Writes NAME.dot, and NAME.svg where Graphviz is installed. Given no name, Torch7 opened a window.
function graph.dot(g, title, name)
   local stem, source = name or os.tmpname(), g:todot(title)
   local file = assert(io.open(stem .. '.dot', 'w'))
   file:write(source)
   file:close()
   local is_drawn, problem = pcall(python.import('formats.graphviz').render, source, 'dot', stem .. '.svg')
   if not is_drawn then io.stderr:write(problem, '\n') end
   if not (name and is_drawn) then io.stderr:write('The graph is in ', stem, is_drawn and '.svg\n' or '.dot\n') end
end

return graph
