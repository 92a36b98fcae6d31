-- Named arguments and their usage text, which both dok and xlua offer. A parameter is described by a table of `arg`
-- (its name), `type`, `help`, and perhaps `req`, `default`, or `defaulta` (the parameter whose value is its default).
local fail = require('torch._python').fail

local arguments = {BANNER = ('+'):rep(69)}

local function describe(parameter)
   local form = (parameter.arg and parameter.arg .. ' = ' or '') .. (parameter.type or 'any')
   local default = parameter.default ~= nil and ('  [default = %s]'):format(parameter.default)
      or parameter.defaulta and ('  [default == %s]'):format(parameter.defaulta) or ''
   return ('    %-36s-- %s%s'):format(parameter.req and form or '[' .. form .. ']', parameter.help or '', default)
end

-- Parameters without names may describe several forms, with an empty string between them.
function arguments.usage(name, description, example, ...)
   local parameters = ... and (...).tabled or {...}
   local opening, closing = name .. '(', ')'
   if parameters[1] and parameters[1].arg then opening, closing = name .. '{', '}' end
   local lines = {arguments.BANNER, name, description and '\n' .. description .. '\n' or '', '> usage:', opening}
   for _, parameter in ipairs(parameters) do
      table.insert(lines, parameter == '' and closing .. '\n' .. opening or describe(parameter))
   end
   table.insert(lines, closing .. (example and '\n\n' .. example or ''))
   table.insert(lines, arguments.BANNER)
   return table.concat(lines, '\n')
end

-- `given` lists a call's arguments: values in order, or one table of named ones. Gives a table of the values under
-- their names and places, and then the values.
function arguments.unpack(given, name, description, ...)
   local parameters, first = {...}, given[1]
   local is_named = #given == 1 and type(first) == 'table' and #first == 0 and not torch.typename(first)
   local usage = setmetatable({}, {__tostring = function()
      return arguments.usage(name, description, nil, {tabled = parameters})
   end})
   if given.__printhelp then fail('%s', tostring(usage)) end

   local values = {}
   for place, parameter in ipairs(parameters) do
      local value = given[place]
      if is_named then value = first[parameter.arg] end
      if value == nil and parameter.req then fail('missing argument: %s\n%s', parameter.arg, tostring(usage)) end
      if value == nil then value = parameter.default end
      if value == nil then value = values[parameter.defaulta] end
      values[place], values[parameter.arg] = value, value
   end
   values.usage = usage
   return values, unpack(values, 1, #parameters)
end

function arguments.error(message, domain, usage)
   fail('%s%s%s', domain and '<' .. domain .. '> ' or '', tostring(message), usage and '\n' .. tostring(usage) or '')
end

return arguments
