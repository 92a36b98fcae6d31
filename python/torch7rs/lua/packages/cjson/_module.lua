-- Makes a cjson module with settings of its own.
local python = require 'torch._python'
local encoder = require 'cjson._encoder'

local fail = python.fail
local decode

local function integer(least, most)
   return function(value)
      local number = tonumber(value)
      if not (number and least <= number and number <= most) then
         fail('expected an integer between %d and %d', least, most)
      end
      return math.floor(number)
   end
end

local function switch(value)
   if value ~= true and value ~= false and value ~= 'on' and value ~= 'off' then fail('invalid option %q', value) end
   return value == true or value == 'on'
end

local function switch_or_null(value) return value == 'null' and value or switch(value) end

local count, depth = integer(0, 2 ^ 31 - 1), integer(1, 2 ^ 31 - 1)

-- The arguments of each function that changes settings: a setting's name, its default, and its check.
local SETTERS = {
   encode_sparse_array = {{'convert_sparse', false, switch}, {'sparse_ratio', 2, count}, {'sparse_safe', 10, count}},
   encode_max_depth = {{'encode_depth', 1000, depth}},
   decode_max_depth = {{'decode_depth', 1000, depth}},
   encode_number_precision = {{'precision', 14, integer(1, 16)}},
   encode_keep_buffer = {{'keep_buffer', true, switch}},
   encode_invalid_numbers = {{'encode_invalid', false, switch_or_null}},
   decode_invalid_numbers = {{'decode_invalid', true, switch}},
}

-- A setter skips nil arguments, and gives all its settings as they then are.
local function setter(settings, arguments)
   for _, argument in ipairs(arguments) do settings[argument[1]] = argument[2] end
   return function(...)
      local values = {...}
      for i, argument in ipairs(arguments) do
         local name, _, checked = unpack(argument)
         if values[i] ~= nil then settings[name] = checked(values[i]) end
         values[i] = settings[name]
      end
      return unpack(values, 1, #arguments)
   end
end

local function new()
   local module, settings = {_NAME = 'cjson', _VERSION = '2.1.0', null = encoder.null, new = new}, {}
   for name, arguments in pairs(SETTERS) do module[name] = setter(settings, arguments) end

   function module.encode(value) return encoder.encode(value, settings) end

   function module.decode(text)
      if type(text) ~= 'string' and type(text) ~= 'number' then fail('decode needs a string, not %s', type(text)) end
      decode = decode or python.import('formats.json').decode
      return decode(tostring(text), encoder.null, settings.decode_depth, settings.decode_invalid)
   end

   return module
end

return new
