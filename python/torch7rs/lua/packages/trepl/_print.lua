-- A print that shows what is in a plain table. Every other value appears as with Lua's own.
local plain_print = print

local printing = {depth = 5, plain = plain_print}

local function is_plain_table(value)
   return type(value) == 'table' and not rawget(debug.getmetatable(value) or {}, '__tostring')
end

local function summary(value)
   if type(value) == 'string' then return '"' .. value .. '"' end
   if not (torch.isTensor(value) or torch.isStorage(value)) or type(value) == 'table' then return tostring(value) end
   local sizes = torch.isTensor(value) and table.concat(value:size():totable(), 'x') or value:size()
   return torch.type(value):sub(#'torch.' + 1) .. (sizes == '' and ' - empty' or ' - size: ' .. sizes)
end

local function comes_first(a, b)
   if type(a) ~= type(b) then return type(a) < type(b) end
   if type(a) == 'number' then return a < b end
   return tostring(a) < tostring(b)
end

local function outline(t, indent, depth)
   if next(t) == nil then return '{}' end
   if depth > printing.depth then return '{...}' end
   local lines, inner = {}, indent .. '  '
   for key in next, t do lines[#lines + 1] = key end
   table.sort(lines, comes_first)
   for i = 1, #lines do
      local value = rawget(t, lines[i])
      local text = is_plain_table(value) and outline(value, inner, depth + 1)
         or summary(value):gsub('\n', '\n' .. inner)
      lines[i] = inner .. tostring(lines[i]) .. ' : ' .. text
   end
   return '{\n' .. table.concat(lines, '\n') .. '\n' .. indent .. '}'
end

function printing.print(...)
   local values, count = {...}, select('#', ...)
   for i = 1, count do
      if printing.depth > 0 and is_plain_table(values[i]) then values[i] = outline(values[i], '', 1) end
   end
   return plain_print(unpack(values, 1, count))
end

printing.summary = summary

return printing
