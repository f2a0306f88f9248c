"""Runs a judged program in lldb, opens the core files that gdb wrote, and records what lldb shows."""
import os
import signal
import sys

import lldb

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.dirname(__file__))
import reader
from reader import plan

# lldb has one kind of error for values that are absent and for expressions that it cannot evaluate.
SIGNS_OF_ABSENCE = ("not available", "optimized out", "DW_OP_entry_value", "no location")
SIGNS_OF_BAD_ADDRESS = ("read memory from", "memory read failed", "core file does not contain")


def failure(error):
    message = error.GetCString() or "unknown error"
    if any(sign in message for sign in SIGNS_OF_ABSENCE):
        return reader.UNAVAILABLE
    return reader.BAD_ADDRESS if any(sign in message for sign in SIGNS_OF_BAD_ADDRESS) else reader.rejected(message)


def read_scalars(scalars, path, value, recorder):
    of = value.GetType().GetCanonicalType()
    flags, size, error = of.GetTypeFlags(), of.GetByteSize(), lldb.SBError()
    if value.GetError().Fail():
        scalars[path] = failure(value.GetError())
    elif of.GetTypeClass() == lldb.eTypeClassStruct:
        for member in value:
            read_scalars(scalars, f"{path}.{member.GetName() or ''}", member, recorder)
    elif flags & (lldb.eTypeIsArray | lldb.eTypeIsVector):
        for index in range(value.GetNumChildren(reader.MOST_ELEMENTS)):
            read_scalars(scalars, f"{path}[{index}]", value.GetChildAtIndex(index), recorder)
    elif flags & (lldb.eTypeIsScalar | lldb.eTypeIsEnumeration | lldb.eTypeIsPointer):
        if value.GetValue() is None:  # lldb would print nothing.
            scalars[path] = reader.UNAVAILABLE
            return
        if flags & lldb.eTypeIsFloat or size > 8:
            data = value.GetData()
            number = int.from_bytes(data.ReadRawData(error, 0, min(size, data.GetByteSize())) or b"", "little")
        else:
            number = value.GetValueAsSigned(error)  # Raw data would not separate bit-fields.
        if error.Fail():
            scalars[path] = failure(error)
        elif flags & lldb.eTypeIsPointer:
            scalars[path] = recorder.pointer(number % (1 << 64))
        else:
            scalars[path] = (reader.real if flags & lldb.eTypeIsFloat else reader.bits)(number, size)


def values_in_scope(frame):
    block = frame.GetBlock()
    while block.IsValid():
        yield from block.GetVariables(frame, True, True, True, lldb.eNoDynamicValues)
        if block.IsInlined():
            return
        block = block.GetParent()


class Lldb:
    process = None

    def memory(self, address, size):
        return self.process.ReadMemory(address, size, lldb.SBError())

    def frames(self):
        thread, index = self.process.GetThreadAtIndex(0), 0
        while (frame := thread.GetFrameAtIndex(index)).IsValid():
            yield frame
            index += 1

    def pc(self, frame):
        return frame.GetPC()

    def function(self, frame):
        return frame.GetFunctionName()

    def line(self, frame):
        return frame.GetLineEntry().GetLine()

    def variables(self, frame, recorder):
        for value in values_in_scope(frame):
            scalars = {}
            read_scalars(scalars, "", value.GetNonSyntheticValue(), recorder)
            yield {
                "name": value.GetName() or "",
                "line": value.GetDeclaration().GetLine(),
                "is_parameter": value.GetValueType() == lldb.eValueTypeVariableArgument,
                "scalars": scalars,
            }


def __lldb_init_module(debugger, _):
    view = Lldb()
    recorder = reader.Recorder(view)
    debugger.SetAsync(False)
    target = debugger.CreateTarget(plan["executable"])
    for address in reader.breakpoints():
        target.BreakpointCreateBySBAddress(target.ResolveFileAddress(address))

    # These launch settings leave address randomisation on; containers often forbid turning it off.
    launch, error = lldb.SBLaunchInfo([]), lldb.SBError()
    launch.SetLaunchFlags(lldb.eLaunchFlagDisableSTDIO)
    view.process = process = target.Launch(launch, error)
    if error.Fail():
        raise RuntimeError(error.GetCString())
    while process.GetState() == lldb.eStateStopped:
        thread = process.GetThreadAtIndex(0)
        if thread.GetStopReason() == lldb.eStopReasonBreakpoint:
            recorder.record_breakpoint(thread.GetFrameAtIndex(0).GetPC())
        elif thread.GetStopReason() == lldb.eStopReasonSignal and thread.GetStopReasonDataAtIndex(0) == signal.SIGSEGV:
            recorder.record("Fault")
        else:
            raise RuntimeError(f"the program stopped: {thread.GetStopDescription(200)}")
        process.Continue()
    exit_code = process.GetExitStatus()

    for core in filter(os.path.exists, plan["cores"]):
        view.process = debugger.CreateTarget(plan["executable"]).LoadCore(core)
        recorder.record("Core")
    recorder.finish(exit_code)
