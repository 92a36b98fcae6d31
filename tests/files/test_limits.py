"""Running out of stack, memory or patience in a load or a save."""

import os

import pytest

import torch7rs as t7
from soundness.isolation import linux_only, run_python

IN_A_SMALL_THREAD = """
import threading
threading.stack_size(512 << 10)
thread = threading.Thread(target=main)
thread.start()
thread.join()
"""


def test_own_bodies_nest_to_the_limit_on_a_small_stack():
    script = """
import torch7rs as t7
from support.t7_format import Writer

@t7.register_class("zoo.Link")
class Link(t7.Object):
    def write(self, file): file.writeObject(self.next)
    def read(self, file, version): self.next = file.readObject()

def main():
    chain, writer = None, Writer()
    for _ in range(400):
        chain = Link(fields={"next": chain})
        writer.header("zoo.Link")
    assert t7.serialize(t7.deserialize(t7.serialize(chain))) == bytes(writer) + bytes(4)
    for call, value in (t7.serialize, Link(fields={"next": chain})), (t7.deserialize, bytes(writer.header("zoo.Link"))):
        try:
            call(value)
        except ValueError as error:
            print("more than 400 deep" in str(error), len(str(error)) < 200)
"""
    assert run_python(script + IN_A_SMALL_THREAD).split() == ["True"] * 4


def test_own_bodies_nest_to_the_limit_in_lua():
    script = """
from torch7rs.lua import Runtime

def main():
    print(*Runtime().execute('''
        local Link, chain = torch.class('Link')
        function Link:write(file) file:writeObject(self.next) end
        function Link:read(file) self.next = file:readObject() end
        local function grow() local link = _G.Link(); link.next, chain = chain, link end
        for _ = 1, 400 do grow() end
        local data = torch.serialize(chain)
        grow()
        return torch.serialize(torch.deserialize(data)) == data, select(2, pcall(torch.serialize, chain))
    '''))
"""
    output = run_python(script + IN_A_SMALL_THREAD)
    assert output.startswith("True") and "more than 400 deep" in output


@linux_only
@pytest.mark.parametrize(
    "call",
    [
        "t7.load(path)",
        "main(['inspect', path])",
        "main(['convert', '-f', path, path + '.t7'])",
        "main(['convert', '-f', path, path + '.safetensors'])",
    ],
)
def test_many_small_values_run_out_of_memory_cleanly(tmp_path, call):
    path = tmp_path / "many.t7"
    t7.save(path, [t7.FloatTensor(2).zero() for _ in range(50_000)])
    script = f"""
        import contextlib, io, os, numpy, safetensors, torch7rs as t7
        from soundness.limits import memory_cap
        from torch7rs._cli import main
        from torch7rs._cli.convert import arrays, files
        from torch7rs._cli.inspect import report
        path = {str(path)!r}
        for megabytes in 10, 20, 30, 45, 60, 2000:
            if not os.fork():
                said = io.StringIO()
                with memory_cap(megabytes << 20), contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
                    try:
                        failed = {call} == 1
                    except MemoryError:
                        os._exit(1)
                os._exit(failed and (1 if "many.t7" in said.getvalue() else 2))
            print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    codes = run_python(script).split()
    assert (codes[0], codes[-1], set(codes)) == ("1", "0", {"0", "1"})


@linux_only
@pytest.mark.parametrize(
    "call",
    [
        "t7.load(pipe)",
        "t7.save(pipe, 1)",
        "os.open(pipe, os.O_RDWR); t7.save(pipe, t7.ones(10**6))",
        "os.open(pipe, os.O_RDWR); lua.eval('torch.save')(pipe, t7.ones(10**6))",
        "os.open(pipe, os.O_RDWR); lua.eval('torch.load')(pipe)",
    ],
)
def test_ctrl_c_ends_a_wait_for_a_pipe(tmp_path, call):
    os.mkfifo(tmp_path / "pipe")
    script = f"""
        import os, signal, threading, torch7rs as t7
        lua, pipe = t7.lua.Runtime(), {str(tmp_path / "pipe")!r}
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(script, timeout=20) == "interrupted\n"
