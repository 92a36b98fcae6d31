-- For each name in sys.COLORS, a function that gives its text that colour on a terminal.
local colors = require 'sys.colors'

local colorize, at_terminal = {}, torch.isatty(io.stdout)

for name, code in pairs(colors) do
   colorize[name] = function(text) return at_terminal and code .. text .. colors.none or '' .. text end
end

return colorize
