-- What xlua adds to Lua's own `table` and `string`.
-- luacheck: globals table.splice table.prune string.split string.tosymbol

-- A list without `length` items from `start`, and those items.
function table.splice(list, start, length)
   start, length = start or 1, length or 1
   local kept, removed = {}, {}
   for i, item in ipairs(list) do table.insert(start <= i and i < start + length and removed or kept, item) end
   return kept, removed
end

-- One item for each value of `hash`: the last, or what `merge` makes of them.
function table.prune(list, hash, merge)
   local pruned, places = {}, {}
   for _, item in ipairs(list) do
      local key = item
      if hash then key = hash(item) end
      local place = places[key]
      places[key] = place or #pruned + 1
      pruned[places[key]] = place and merge and merge(item, pruned[place]) or item
   end
   return pruned
end

string.split = require('sys').split

function string.tosymbol(expression)
   return assert(loadstring('return ' .. expression))() or error(('symbol "%s" does not exist'):format(expression), 2)
end
