-- The text of a tds container: its first entries, one below the other.
local MOST_ENTRIES = 20

local show = {}

local function first_entries(container)
   local entries = {}
   for key, value in pairs(container) do
      entries[#entries + 1] = {key = key, value = value}
      if #entries == MOST_ENTRIES then break end
   end
   return entries
end

local function listing(container, entries, label_of)
   local lines = {('%s[%d]{'):format(torch.type(container), #container)}
   for _, entry in ipairs(entries) do
      local label = label_of(entry.key) .. ' : '
      lines[#lines + 1] = label .. tostring(entry.value):gsub('\n([^\n])', '\n' .. (' '):rep(#label) .. '%1')
   end
   if #entries == MOST_ENTRIES then lines[#lines + 1] = '...' end
   return table.concat(lines, '\n') .. '\n}'
end

local function name_of(key) return torch.typename(key) or tostring(key) end

function show.hash(hash)
   local entries, width = first_entries(hash), 0
   for _, entry in ipairs(entries) do width = math.max(width, #name_of(entry.key)) end
   return listing(hash, entries, function(key) return name_of(key) .. (' '):rep(width - #name_of(key)) end)
end

function show.vector(vector)
   return listing(vector, first_entries(vector), function(index) return ('%5d'):format(index) end)
end

return show
