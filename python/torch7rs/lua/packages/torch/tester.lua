-- torch.Tester and torch.TestSuite. Error texts keep the phrases that test suites match on.
local compare = require 'torch._compare'
local errors = require 'torch._errors'
local python = require 'torch._python'

local fail = python.fail

local COLUMNS = 80
local HOOKS = {_setUp = 'set-up', _tearDown = 'tear-down'}

-- A table of tests that refuses to define a name twice.
function torch.TestSuite()
   local tests = {}
   return setmetatable({__tests = tests, __isTestSuite = true}, {
      __index = tests,
      __newindex = function(_, name, test)
         if tests[name] then fail('Test %s is already defined.', tostring(name)) end
         if type(test) == 'table' then fail('Nested tables of tests are not supported') end
         if type(test) ~= 'function' then fail('Only functions are supported as members of a TestSuite') end
         tests[name] = test
      end,
   })
end

local Tester = torch.class('torch.Tester')

function Tester:__init()
   self.tests, self.disabledTests, self.errors, self.warnings = {}, {}, {}, {}
   self.countasserts = 0
   self._assertTensorEqIgnoresDims = true
end

function Tester:setEarlyAbort(earlyAbort) self.earlyAbort = earlyAbort end
function Tester:setRethrowErrors(rethrow) self.rethrow = rethrow end
function Tester:setSummaryOnly(summaryOnly) self.summaryOnly = summaryOnly end

-- Recording ----------------------------------------------------------------------------------------------------------

local function script_line()
   for level = 2, math.huge do
      local frame = debug.getinfo(level, 'Sl')
      if not frame then return '' end
      if python.is_script(frame) then
         return ('\n\tat %s:%d'):format(frame.short_src, frame.currentline)
      end
   end
end

local function note(self, list, message)
   local heading = self._currentTestName and self._currentTestName .. '\n' or ''
   list[#list + 1] = heading .. message .. script_line()
end

function Tester:_success()
   self.countasserts = self.countasserts + 1
   return true
end

function Tester:_failure(message)
   if self.rethrow then fail(message) end
   self.countasserts = self.countasserts + 1
   note(self, self.errors, message)
   return false
end

function Tester:_warning(message)
   note(self, self.warnings, message)
end

-- Every assertion ends here, where subclasses such as totem's catch it.
function Tester:_assert_sub(holds, message)
   if holds then return self:_success() end
   return self:_failure(message)
end

-- Assertions ---------------------------------------------------------------------------------------------------------

local function heading(message, extra)
   if extra ~= nil then fail('Unexpected arguments passed to test function') end
   if message and type(message) ~= 'string' then fail('the message must be a string, not a %s', type(message)) end
   return message and message ~= '' and message .. '\n' or ''
end

-- A tolerance and a message may come in either order.
local function tolerance_and_heading(default, ...)
   local given = {}
   for _, value in pairs{...} do
      local kind = type(value)
      if given[kind] or (kind ~= 'number' and kind ~= 'string') then
         fail('Unexpected %s argument: an assertion takes one tolerance and one message', kind)
      end
      given[kind] = value
   end
   if given.number and not (given.number >= 0) then fail('tolerance cannot be negative') end
   return given.number or default, heading(given.string)
end

function Tester:assert(condition, ...)
   local message = heading(...) .. 'BOOL violation condition=' .. tostring(condition)
   if type(condition) ~= 'boolean' then
      self:_warning(':assert should only be used for boolean conditions; compare with nil if that is the question')
   end
   return self:_assert_sub(condition, message)
end

local RELATIONS = {
   lt = {'>=', function(a, b) return a < b end},
   le = {'>', function(a, b) return a <= b end},
   gt = {'<=', function(a, b) return a > b end},
   ge = {'<', function(a, b) return a >= b end},
   eq = {'~=', function(a, b) return a == b end},
   ne = {'==', function(a, b) return a ~= b end},
}

for name, relation in pairs(RELATIONS) do
   local opposite, holds = unpack(relation)
   Tester['assert' .. name] = function(self, a, b, ...)
      local message = heading(...)
      if name == 'ne' and type(a) == type(b) and (type(a) == 'table' or type(a) == 'userdata') then
         self:_warning(':assertne should only be used to compare basic values; :ne compares contents')
      end
      if holds(a, b) then return self:_assert_sub(true) end
      message = ('%s%s failed: %s %s %s'):format(message, name:upper(), tostring(a), opposite, tostring(b))
      return self:_assert_sub(false, message)
   end
end

function Tester:assertalmosteq(a, b, ...)
   local tolerance, message = tolerance_and_heading(1e-16, ...)
   if math.abs(a - b) <= tolerance then return self:_assert_sub(true) end
   return self:_assert_sub(false, ('%sALMOST_EQ failed: %s ~= %s with tolerance=%s'):format(message, a, b, tolerance))
end

-- Defines assertKINDEq and assertKINDNe from a function that describes how two values differ.
local function define_equality(kind, difference_of)
   for suffix, wants_equal in pairs{Eq = true, Ne = false} do
      Tester['assert' .. kind .. suffix] = function(self, a, b, ...)
         local tolerance, message = tolerance_and_heading(0, ...)
         local difference = difference_of(a, b, tolerance, self, wants_equal)
         if (difference == nil) == wants_equal then return self:_assert_sub(true) end
         difference = difference or 'NE failed: the values are equal with tolerance=' .. tolerance
         return self:_assert_sub(false, message .. difference)
      end
   end
end

local function check_both(is_wanted, wanted, a, b)
   if not is_wanted(a) then fail('First argument should be a %s', wanted) end
   if not is_wanted(b) then fail('Second argument should be a %s', wanted) end
end

define_equality('General', compare.values)

define_equality('Table', function(a, b, tolerance)
   check_both(function(value) return type(value) == 'table' end, 'Table', a, b)
   return compare.values(a, b, tolerance)
end)

define_equality('Tensor', function(a, b, tolerance, self, wants_equal)
   check_both(torch.isTensor, 'Tensor', a, b)
   local difference = compare.tensors(a, b, tolerance, self._assertTensorEqIgnoresDims)
   if wants_equal and not difference and a:dim() > 0 and not a:isSameSizeAs(b) then
      self:_warning('The tensors have the same elements but different dimensions, which :eq would not accept')
   end
   return difference
end)

function Tester:eq(...) return self:assertGeneralEq(...) end
function Tester:ne(...) return self:assertGeneralNe(...) end

function Tester:assertNoError(f, ...)
   local message = heading(...)
   local ok, problem = pcall(f)
   return self:_assert_sub(ok, message .. 'ERROR violation: err=' .. tostring(problem))
end

function Tester:assertErrorObj(f, is_expected, ...)
   local message = heading(...)
   local ok, problem = pcall(f)
   local found = ok and 'there was no error' or 'err=' .. tostring(problem)
   return self:_assert_sub(not ok and is_expected(problem), message .. 'ERROR violation: ' .. found)
end

function Tester:assertError(f, ...)
   return self:assertErrorObj(f, function() return true end, ...)
end

function Tester:assertErrorMsg(f, expected, ...)
   return self:assertErrorObj(f, function(problem) return problem == expected end, ...)
end

function Tester:assertErrorPattern(f, pattern, ...)
   return self:assertErrorObj(f, function(problem) return tostring(problem):find(pattern) ~= nil end, ...)
end

-- Choosing tests -----------------------------------------------------------------------------------------------------

function Tester:add(test, name)
   if type(test) == 'table' then
      if name ~= nil then fail('a table of tests cannot be given a name') end
      if not test.__isTestSuite then self:_warning('Should use TestSuite rather than plain lua table') end
      for key, member in pairs(test.__isTestSuite and test.__tests or test) do
         if type(member) == 'table' then fail('Nested sets of tests are not supported') end
         self:add(member, key)
      end
   elseif type(test) ~= 'function' then
      fail('a test is a function or a table of functions, not a %s', type(test))
   elseif HOOKS[name] then
      if self[name] then fail('Only one %s function allowed', HOOKS[name]) end
      self[name] = test
   else
      name = tostring(name or 'unknown')
      if self.tests[name] then fail('Test with name %s already exists!', name) end
      self.tests[name] = test
   end
   return self
end

local function as_list(names)
   if type(names) == 'string' then return {names} end
   if type(names) ~= 'table' then fail('expected a name or a list of names, got a %s', type(names)) end
   return names
end

function Tester:disable(names)
   for _, name in ipairs(as_list(names)) do
      if not self.tests[name] then fail("Unrecognized test '%s'", tostring(name)) end
      self.disabledTests[name] = true
   end
   return self
end

local function matching_names(tests, patterns)
   local names, chosen = {}, {}
   for _, pattern in ipairs(as_list(patterns or '')) do
      local matched = patterns == nil
      for name in pairs(tests) do
         if name:find(pattern) then
            names[#names + 1] = not chosen[name] and name or nil
            chosen[name], matched = true, true
         end
      end
      if not matched then fail("Couldn't find test '%s'", pattern) end
   end
   table.sort(names)
   return names
end

-- Running ------------------------------------------------------------------------------------------------------------

local function with_traceback(problem)
   return errors.traced(tostring(problem))
end

local function run_test(self, name)
   if self.disabledTests[name] then return 'SKIP' end
   local errors_before, ok, problem = #self.errors, true, nil
   self._currentTestName = name
   if self._setUp then self._setUp(name) end
   if self.rethrow then
      self.tests[name]()
   else
      ok, problem = xpcall(self.tests[name], with_traceback)
   end
   if self._tearDown then self._tearDown(name) end
   self._currentTestName = nil
   if not ok then
      table.insert(self.errors, ('%s\n Function call failed\n%s'):format(name, tostring(problem)))
      return 'ERROR'
   end
   return #self.errors > errors_before and 'FAIL' or 'PASS'
end

local function counted(count, noun)
   return ('%d %s%s'):format(count, noun, count == 1 and '' or 's')
end

local function report(self, total, outcomes)
   local parts = {counted(outcomes.FAIL, 'failure'), counted(outcomes.ERROR, 'error')}
   if #self.warnings > 0 then parts[#parts + 1] = counted(#self.warnings, 'warning') end
   if outcomes.SKIP > 0 then parts[#parts + 1] = outcomes.SKIP .. ' disabled' end
   local asserts, tests = counted(self.countasserts, 'assert'), counted(total, 'test')
   io.write(('Completed %s in %s with %s\n'):format(asserts, tests, table.concat(parts, ' and ')))
   if self.summaryOnly or #self.errors + #self.warnings == 0 then return end
   local rule = ('-'):rep(COLUMNS) .. '\n'
   io.write(rule)
   for _, list in ipairs{self.errors, self.warnings} do
      for _, text in ipairs(list) do io.write(text .. '\n' .. rule) end
   end
end

-- Runs the tests whose names match the patterns, or all, in order of name. Raises an error if any fails.
function Tester:run(patterns)
   local names, outcomes = matching_names(self.tests, patterns), {PASS = 0, FAIL = 0, ERROR = 0, SKIP = 0}
   self.countasserts = 0
   io.write('Running ' .. counted(#names, 'test') .. '\n')
   for number, name in ipairs(names) do
      local label = ('%' .. #tostring(#names) .. 'd/%d %s '):format(number, #names, name)
      io.write(label .. ('.'):rep(COLUMNS - 8 - #label) .. ' ')
      io.flush()
      local outcome = run_test(self, name)
      outcomes[outcome] = outcomes[outcome] + 1
      io.write('[' .. outcome .. ']\n')
      if self.earlyAbort and outcomes.FAIL + outcomes.ERROR > 0 and number < #names then
         io.write('Aborting on first error, not all tests have been executed\n')
         break
      end
      collectgarbage()
   end
   report(self, #names, outcomes)
   if outcomes.FAIL + outcomes.ERROR > 0 then fail('An error was found while running tests!') end
   return 0
end
