"""Runs a judged program in gdb, writes its core files, and records what gdb shows."""
import os
import sys

import gdb

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.dirname(__file__))
import reader
from reader import plan

INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)


def read_scalars(scalars, path, fetch, recorder):
    """Adds each scalar of the value that `fetch` returns. One bad member leaves the others readable."""
    try:
        value = fetch()
        of = value.type.strip_typedefs()
        if of.code == gdb.TYPE_CODE_STRUCT:
            for field in of.fields():
                read_scalars(scalars, f"{path}.{field.name or ''}", lambda: value[field], recorder)
        elif of.code == gdb.TYPE_CODE_ARRAY:
            for index in range(min(of.range()[1] + 1, reader.MOST_ELEMENTS)):
                read_scalars(scalars, f"{path}[{index}]", lambda: value[index], recorder)
        elif of.code in INTEGERS or of.code in (gdb.TYPE_CODE_FLT, gdb.TYPE_CODE_PTR):
            value.fetch_lazy()
            text = value.format_string(format="z")
            if text.startswith("<error"):
                scalars[path] = reader.rejected(text)
            elif text.startswith("<"):
                scalars[path] = reader.UNAVAILABLE
            elif of.code == gdb.TYPE_CODE_PTR:
                scalars[path] = recorder.pointer(int(text, 16))
            else:
                scalars[path] = (reader.real if of.code == gdb.TYPE_CODE_FLT else reader.bits)(int(text, 16), of.sizeof)
    except gdb.MemoryError:
        scalars[path] = reader.BAD_ADDRESS
    except gdb.error as error:
        scalars[path] = reader.UNAVAILABLE if "optimized out" in str(error) else reader.rejected(str(error))


def symbols_in_scope(frame):
    try:
        block = frame.block()
    except RuntimeError:  # The frame has no debug information.
        return
    while block and not block.is_static:
        yield from (symbol for symbol in block if symbol.is_argument or symbol.is_variable or symbol.is_constant)
        block = None if block.function else block.superblock


class Gdb:
    def memory(self, address, size):
        return bytes(gdb.selected_inferior().read_memory(address, size))

    def frames(self):
        frame = gdb.newest_frame()
        while frame:
            yield frame
            frame = frame.older()

    def pc(self, frame):
        return frame.pc()

    def function(self, frame):
        return frame.name()

    def line(self, frame):
        return frame.find_sal().line

    def variables(self, frame, recorder):
        for symbol in symbols_in_scope(frame):
            scalars = {}
            # For a Rust enumeration without a location, gdb 13 would look for the discriminant at address zero.
            if symbol.addr_class != gdb.SYMBOL_LOC_OPTIMIZED_OUT or frame.language() != "rust":
                read_scalars(scalars, "", lambda: symbol.value(frame), recorder)
            yield {"name": symbol.name, "line": symbol.line, "is_parameter": symbol.is_argument, "scalars": scalars}


def execute(command):
    gdb.execute(command, to_string=True)


def main():
    recorder = reader.Recorder(Gdb())
    stop_events, unwritten_cores = [], list(plan["cores"])
    gdb.events.stop.connect(stop_events.append)
    execute("set breakpoint always-inserted on")
    execute("set print frame-arguments none")
    execute("set startup-with-shell off")
    if plan["socket"]:
        execute(f"target remote {plan['socket']}")
    for address in reader.breakpoints():
        gdb.Breakpoint(f"*{address}").silent = True

    execute("continue" if plan["socket"] else "run")
    while gdb.selected_inferior().pid:
        if not isinstance(stop_events[-1], gdb.SignalEvent):
            recorder.record_breakpoint(gdb.newest_frame().pc())
        elif stop_events[-1].stop_signal == "SIGSEGV":
            recorder.record("Fault")
            if unwritten_cores:
                execute(f"generate-core-file {unwritten_cores.pop(0)}")
        else:
            raise gdb.GdbError(f"the program received {stop_events[-1].stop_signal}")
        execute("continue")
    exit_code = int(gdb.convenience_variable("_exitcode"))

    execute("delete")
    for core in filter(os.path.exists, plan["cores"]):
        execute(f"core-file {core}")
        recorder.record("Core")
    recorder.finish(exit_code)


main()
