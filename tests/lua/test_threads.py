import importlib.resources
import threading

import pytest

import torch7rs as t7


@pytest.fixture
def lua(lua):
    lua.execute("""
        threads, tds = require 'threads', require 'tds'
        function ask(pool, ...)
           local results
           pool:addjob((...), function(...) results = table.pack(...) end, select(2, ...))
           pool:synchronize()
           return unpack(results, 1, results.n)
        end
        function shared_pool(...)
           threads.serialization('threads.sharedserialize')
           return threads.Threads(...)
        end
    """)
    return lua


def workers():
    return {thread for thread in threading.enumerate() if thread.name == "Lua worker"}


def test_jobs_get_copies_and_keep_their_nils(lua):
    job = "function(a, b, c) return x:add(1):sum(), b, a + c, nil end"
    code = f"local x = torch.ones(2); return x:sum(), ask(threads.Threads(2), {job}, 1, nil, 2)"
    assert lua.execute(code) == (2, 4, None, 3, None)


def test_initializers_run_in_order_in_every_worker(lua):
    code = "select(2, threads.Threads(3, function(id) base = 10 * id end, function() return base + __threadid end))"
    assert [row[1] for row in lua.eval(code).values()] == [11, 22, 33]


def test_workers_run_at_the_same_time(lua):
    lua.execute("""
        local pool, arrived = shared_pool(3), tds.AtomicCounter()
        for _ = 1, 3 do pool:addjob(function() arrived:inc(); while arrived:get() < 3 do end end) end
        pool:terminate()
        total = arrived:get()
    """)
    assert lua.globals.total == 3


def test_a_worker_has_its_own_context(lua):
    threads = t7.getnumthreads()
    t7.manualSeed(5)
    job = (
        "function() torch.manualSeed(6); torch.setnumthreads(37); return torch.initialSeed(), torch.getnumthreads() end"
    )
    assert lua.eval(f"ask(threads.Threads(1), {job})") == (6, 37)
    assert (t7.initialSeed(), t7.getnumthreads()) == (5, threads)


def test_a_worker_can_require_every_bundled_package(lua):
    names = [entry.name for entry in (importlib.resources.files("torch7rs.lua") / "packages").iterdir()]
    job = "function(names) for _, name in ipairs(names) do require(name) end; return #names end"
    assert lua.eval(f"ask(threads.Threads(1), {job}, ...)", names) == len(names) > 5


def test_sharing_reaches_into_classes_that_write_themselves(lua):
    assert lua.execute("""
        local function define()
           local Box = torch.class('Box')
           function Box:write(file) file:writeObject({self.x}) end
           function Box:read(file) self.x = file:readObject()[1] end
        end
        define()
        local box = Box()
        box.x = torch.zeros(2)
        local same = ask(shared_pool(1, define), function() return box.x:resize(3):fill(2) end)
        return rawequal(same, box.x), box.x:sum()
    """) == (True, 6)


def test_a_shared_tensor_survives_being_resized_under_other_threads(lua):
    lua.execute("""
        local pool, x, done = shared_pool(3), torch.zeros(8, 8), tds.AtomicCounter()
        pool:addjob(function()
           local size = 0
           while done:get() < 2 do
              size = size % 40 + 1
              pcall(function() x:resize(size, size):fill(1):storage():resize(size % 3 * size * size) end)
           end
        end)
        local uses = {
           function() return x:sum(), x:t():clone(), x[1][1] end,
           function() return x:add(1), x * x, x:sort() end,
           function() return x:apply(math.abs), x:totable(), torch.serialize(x) end,
        }
        problems = {}
        for _ = 1, 2 do
           pool:addjob(function()
              local found = {}
              for i = 1, 1500 do
                 local ok, message = pcall(uses[i % 3 + 1])
                 if not ok then found[message] = true end
              end
              done:inc()
              return found
           end, function(found) for message in pairs(found) do problems[message] = true end end)
        end
        pool:terminate()
    """)
    assert not [message for message in lua.globals.problems if "panicked" in message]


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("function() error('no picture') end", r"(?s)\[thread 1 callback\].*no picture.*traceback"),
        ("function() function load_batch() error() end; load_batch() end", "in function 'load_batch'"),
        ("function() return io.stdout end", "Unwritable object"),
        ("function() return only_here end", "unknown Torch class <OnlyHere>"),
        ("function() os.exit(3) end", "SystemExit"),
        ("5", "a job must be a function"),
    ],
)
def test_errors_reach_the_caller_and_the_pool_goes_on(lua, job, words):
    lua.execute("torch.class('OnlyHere'); pool = threads.Threads(1)")
    with pytest.raises(t7.LuaError, match=words):
        lua.execute(f"local only_here = OnlyHere(); ask(pool, {job})")
    assert lua.eval("ask(pool, function() return 7 end)") == 7


def test_a_safe_function_excludes_other_threads_and_unlocks_after_an_error(lua):
    assert lua.execute("""
        local pool, total = shared_pool(3), torch.zeros(1)
        local add = threads.safe(function(n)
           local before = total[1]
           sys.sleep(0.001)
           total[1] = before + n
        end)
        for n = 1, 12 do pool:addjob(function() assert(not pcall(add, nil)); add(n) end) end
        add = nil
        collectgarbage()
        pool:terminate()
        return total[1]
    """) == 78  # fmt: skip


def test_threads_queues_and_conditions_by_their_ids(lua):
    assert lua.execute("""
        local queue, mutex, done = require('threads.queue')(1), threads.Mutex(), threads.Condition()
        mutex:lock()
        local thread = threads.Thread(([[
           local threads = require 'threads'
           require('threads.queue')(%d):addjob(function(n) return 2 * n end, 21)
           threads.Mutex(%d):lock()
           threads.Condition(%d):signal()
           threads.Mutex(%d):unlock()
        ]]):format(queue:id(), mutex:id(), done:id(), mutex:id()))
        done:wait(mutex)
        thread:free()
        return queue.isfull, queue:dojob()
    """) == (1, 42)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("threads.Threads(0)", "at least 1"),
        ("threads.Threads(1):dojob()", "no unfinished job"),
        ("threads.Mutex(7)", "no threads.Mutex has the id 7"),
        ("threads.Condition(threads.Mutex():id())", "no threads.Condition"),
        ("threads.Mutex():unlock()", "not locked"),
        ("threads.Condition():wait(threads.Mutex())", "not locked"),
        ("threads.Thread('error(\"early\")'):free()", "early"),
    ],
)
def test_misuse_is_an_error_and_not_a_hang(lua, code, words):
    with pytest.raises(t7.LuaError, match=words):
        lua.execute(code)


def test_the_workers_of_a_dropped_pool_end(lua):
    before = workers()
    lua.execute("pool = threads.Threads(2)")
    started = workers() - before
    lua.execute("pool = nil; collectgarbage(); collectgarbage()")
    for worker in started:
        worker.join(30)
    assert len(started) == 2 and not started & workers()


def test_closing_finishes_the_jobs_that_are_left(run):
    result = run(script="require('threads')(1):addjob(function() sys.sleep(0.2); return 'late' end, print)")
    assert (result.returncode, result.stdout) == (0, "late\n")


STUCK = [
    "while true do pcall(function() while true do end end) end",
    "local mutex = require('threads').Mutex(); mutex:lock(); mutex:lock()",
    "io.read()",
]


@pytest.mark.parametrize(("ending", "status"), [("", 0), ("os.exit(4)", 4), ("error('x')", 1)])
def test_exit_does_not_wait_for_stuck_workers(run, ending, status):
    jobs = "".join(f"pool:addjob(function() {job} end);" for job in STUCK[:2])
    result = run(script=f"pool = require('threads')(2); {jobs} sys.sleep(0.1); {ending}")
    assert result.returncode == status
    assert ("stopping 2 unfinished" in result.stderr) == (not ending)


@pytest.mark.parametrize("job", STUCK)
def test_ctrl_c_ends_the_wait_for_a_worker(interrupt, job):
    assert (
        interrupt(f"pool = require('threads')(1); pool:addjob(function() {job} end); ready(); pool:terminate()") == 130
    )
