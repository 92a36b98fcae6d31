-- Lua's values as JSON. No library knows which tables are arrays, or writes numbers and slashes as cjson does.
local fail = require('torch._python').fail

local null = newproxy(true)
getmetatable(null).__tostring = function() return 'userdata: NULL' end

local ESCAPES = {
   ['"'] = '\\"', ['\\'] = '\\\\', ['/'] = '\\/',
   ['\b'] = '\\b', ['\f'] = '\\f', ['\n'] = '\\n', ['\r'] = '\\r', ['\t'] = '\\t',
}

local function escape(character) return ESCAPES[character] or ('\\u%04x'):format(character:byte()) end
local function quoted(text) return '"' .. text:gsub('[%z\1-\31\127"\\/]', escape) .. '"' end

local function number_text(number, settings)
   if math.abs(number) < math.huge or settings.encode_invalid == true then
      return ('%.' .. settings.precision .. 'g'):format(number)
   end
   return settings.encode_invalid or fail('Cannot serialise number: must not be NaN or Inf')
end

-- The length of a table that is written as an array, or else 0.
local function array_length(t, settings)
   local length, count = 0, 0
   for key in next, t do
      if type(key) ~= 'number' or key < 1 or key % 1 ~= 0 then return 0 end
      length, count = math.max(length, key), count + 1
   end
   if settings.sparse_ratio > 0 and length > count * settings.sparse_ratio and length > settings.sparse_safe then
      return settings.convert_sparse and 0 or fail('Cannot serialise table: excessively sparse array')
   end
   return length
end

local function key_text(key, settings)
   if type(key) == 'number' then return quoted(number_text(key, settings)) end
   return type(key) == 'string' and quoted(key) or fail('Cannot serialise table key: must be a number or string')
end

local function scalar_text(value, settings)
   local kind = type(value)
   if kind == 'string' then return quoted(value) end
   if kind == 'number' then return number_text(value, settings) end
   if kind == 'boolean' then return tostring(value) end
   return (kind == 'nil' or rawequal(value, null)) and 'null' or fail('Cannot serialise %s: type not supported', kind)
end

local function encode(root, settings)
   local pieces, count = {}, 0

   local function put(piece)
      count = count + 1
      pieces[count] = piece
   end

   local function put_value(value, depth)
      if type(value) ~= 'table' then return put(scalar_text(value, settings)) end
      if depth > settings.encode_depth then fail('Cannot serialise, excessive nesting (%d)', depth) end
      local length = array_length(value, settings)
      for i = 1, length do
         put(i == 1 and '[' or ',')
         put_value(rawget(value, i), depth + 1)
      end
      if length > 0 then return put(']') end
      local before = '{'
      for key, item in next, value do
         put(before .. key_text(key, settings) .. ':')
         put_value(item, depth + 1)
         before = ','
      end
      put(before == '{' and '{}' or '}')
   end

   put_value(root, 1)
   return table.concat(pieces)
end

return {encode = encode, null = null}
