-- fblualib's debugger, which scripts load and seldom enter.
local debugger = {}

-- The prompt, which sees globals only. Leaving it lets the script go on.
function debugger.enter()
   io.stderr:write('fb.debugger: this is the plain prompt; `exit` goes on with the script\n')
   require('trepl')()
end

return debugger
