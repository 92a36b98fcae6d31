-- What `require 'display'` gives when that rock is not installed. Scripts load it even with their display switched off,
-- and its own calls carry on when no server listens, so these do too.
local display, windows = {configure = function() end}, 0

for _, name in ipairs{'audio', 'image', 'images', 'plot', 'text'} do
   display[name] = function(_, options)
      if windows == 0 then io.stderr:write('display: torch7rs has no display server, so nothing is shown\n') end
      windows = windows + 1
      return options and options.win or 'pane_' .. windows
   end
end

return display
