-- threads.Threads: a pool of workers. Jobs go to them through one queue, and their results come back through another.
local Thread = require 'threads._thread'
local errors = require 'torch._errors'
local python = require 'torch._python'
local serializer = require 'threads._serializer'

local native, fail, host = python.engine.threads, python.fail, python.import('workers')

local ANY_READER = 0
local SERVE = "return require('threads._serve')(...)"
-- Seconds: how often a wait looks for a worker that has died, and how long a script's end waits for each result.
local POLL, PATIENCE = 1, 3

local Threads = {__serialize = 'threads.serialize'}
Threads.__index = Threads

-- A pool with unfinished jobs is kept from the collector.
local running, busy = setmetatable({}, {__mode = 'k'}), {}

function Threads.serialization(name)
   if name == nil then return Threads.__serialize end
   if type(name) ~= 'string' then fail('a serialization is the name of a module, not %s', type(name)) end
   Threads.__serialize = name
end

function Threads:isrunning() return running[self] ~= nil end

local function check_running(pool)
   if not running[pool] then fail('the thread pool has been terminated') end
end

local function shut_down(pool)
   running[pool], busy[pool] = nil, nil
   native.close(pool._jobs)
   native.close(pool._results)
   local workers = {}
   for id, thread in ipairs(pool.threads) do workers[id] = thread.worker end
   host.stop(unpack(workers))
end

local function check_workers(pool)
   for id, thread in ipairs(pool.threads) do
      local is_running, failure = host.is_running(thread.worker, 0)
      if not is_running then
         shut_down(pool)
         fail('[thread %d] ended early: %s', id, failure or 'it was stopped')
      end
   end
end

local function run_callback(pool, callback, storage, parcel)
   local results = serializer.unpack(pool._serialization, storage, parcel)
   if callback then callback(unpack(results, 1, results.n)) end
end

-- Runs the end callback of the next job to finish. False if none does in so many seconds.
local function collect(pool, seconds)
   local number, id, succeeded, outcome, parcel = native.pop(pool._results, ANY_READER, seconds)
   if not number then return false end
   local callback = pool._callbacks[number]
   pool._callbacks[number], pool._unfinished = nil, pool._unfinished - 1
   busy[pool] = pool._unfinished > 0 or nil
   if not succeeded then fail('[thread %d callback] %s', id, outcome) end
   local called, problem = xpcall(run_callback, errors.traced, pool, callback, outcome, parcel)
   return called or errors.rethrow(problem, ('[thread %d endcallback] '):format(id))
end

function Threads:hasjob()
   check_running(self)
   return self._unfinished > 0
end

local function collect_one(pool)
   while not collect(pool, POLL) do check_workers(pool) end
end

function Threads:dojob()
   if not self:hasjob() then fail('dojob would wait for ever: the pool has no unfinished job') end
   local collected, problem = pcall(collect_one, self)
   self.errors = not collected
   if not collected then error(problem, 0) end
end

function Threads:synchronize()
   self.errors = false
   while running[self] and self._unfinished > 0 do self:dojob() end
end

-- Errors are raised where they are found.
function Threads:haserror() return false end

function Threads:specific(flag)
   check_running(self)
   if flag == nil then return self._specific end
   if type(flag) ~= 'boolean' then fail('specific takes true or false, not %s', type(flag)) end
   self:synchronize()
   self._specific = flag
end

local function address_of(pool, id)
   check_running(pool)
   if not pool._specific then return ANY_READER end
   if not (type(id) == 'number' and pool.threads[id]) then
      fail('in specific mode a job needs the index of a thread, from 1 to %d', pool.N)
   end
   return id
end

function Threads:acceptsjob(id)
   return native.queue_status(self._jobs, address_of(self, id)) < self.N
end

local function add_job(pool, id, job, callback, ...)
   local address = address_of(pool, id)
   if type(job) ~= 'function' then fail('a job must be a function, not %s', type(job)) end
   if callback ~= nil and type(callback) ~= 'function' then
      fail('an end callback must be a function or nil, not %s', type(callback))
   end
   pool.errors = false
   if pool._is_ending then return end
   while not pool:acceptsjob(id) do pool:dojob() end
   local number = pool._added + 1
   native.push(pool._jobs, address, number, serializer.pack(pool._serialization, table.pack(job, ...)))
   pool._added, pool._unfinished, pool._callbacks[number], busy[pool] = number, pool._unfinished + 1, callback, true
end

function Threads:addjob(...)
   if self._specific then return add_job(self, ...) end
   return add_job(self, nil, ...)
end

-- Straight after an error or Ctrl-C, it does not wait for the other jobs.
function Threads:terminate()
   if not running[self] then return end
   local finished, problem = true, nil
   if not self.errors then finished, problem = pcall(self.synchronize, self) end
   shut_down(self)
   if not finished then error(problem, 0) end
end

local function start(pool, initializers)
   local jobs, results = pool._jobs, pool._results
   -- The workers of a pool that was dropped end when they find its queues closed.
   pool._finalizer = newproxy(true)
   getmetatable(pool._finalizer).__gc = function()
      native.close(jobs)
      native.close(results)
   end
   for id = 1, pool.N do
      pool.threads[id] = Thread(SERVE, id, pool._serialization, native.id(jobs), native.id(results))
   end

   local returned = {}
   for _, initializer in ipairs(initializers) do
      for id = 1, pool.N do pool:addjob(id, initializer, function(...) returned[id] = {...} end, id) end
      pool:synchronize()
   end
   pool:specific(false)
   return returned
end

-- Gives the pool, and for each worker a table of what the last initializer returned.
function Threads.new(count, ...)
   count = tonumber(count)
   if not (count and count >= 1) then fail('a pool needs a number of threads, at least 1') end
   count = math.floor(count)
   require(Threads.__serialize)
   local pool = setmetatable({
      N = count, threads = {}, errors = false,
      _serialization = Threads.__serialize, _specific = true,
      _jobs = native.new_queue(count), _results = native.new_queue(count),
      _callbacks = {}, _added = 0, _unfinished = 0,
   }, Threads)
   running[pool] = true
   local started, outcome = pcall(start, pool, ... and {...} or {loadstring('')})
   if started then return pool, outcome end
   shut_down(pool)
   error(outcome, 0)
end

-- The jobs that a script leaves behind are finished, unless they seem stuck. End callbacks cannot add more.
local function finish_jobs(pool)
   pool._is_ending = true
   while busy[pool] do
      local ok, outcome = pcall(collect, pool, PATIENCE)
      if not ok and type(outcome) ~= 'string' then error(outcome, 0) end
      if not ok then io.stderr:write(outcome, '\n') end
      if not outcome then
         local warning = 'threads: stopping %d unfinished job(s). To wait for them, call pool:synchronize()\n'
         return io.stderr:write(warning:format(pool._unfinished))
      end
   end
end

local function keys_of(set)
   local keys = {}
   for key in pairs(set) do keys[#keys + 1] = key end
   return keys
end

table.insert(python.finishers, function()
   for _, pool in ipairs(keys_of(running)) do shut_down(pool) end
end)

table.insert(python.finishers, function(wait)
   for _, pool in ipairs(wait and keys_of(busy) or {}) do finish_jobs(pool) end
end)

return setmetatable({}, {
   __index = Threads,
   __newindex = Threads,
   __call = function(_, ...) return Threads.new(...) end,
})
