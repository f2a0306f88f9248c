"""What the gdb and lldb scripts share: the plan that they follow, and the form of their answer.

`src/judge/debugger.rs` writes the plan and `src/judge/trace.rs` reads the answer.
"""
import itertools
import json
import os
import struct

MOST_ELEMENTS = 8
MOST_FRAMES = 64
UNAVAILABLE = "Unavailable"
BAD_ADDRESS = "BadAddress"
# Beneath the program's own frames are `judge_stop` and `probe`, or `judge_step`.
FRAMES_OF_RUNTIME = {"stop": 2, "step": 1}

with open(os.environ["JUDGE_PLAN"]) as plan_file:
    plan = json.load(plan_file)


def bits(number, size):
    return {"Bits": f"{number % (1 << 8 * size):0{2 * size}x}"}


def real(number, size):
    """The six bytes that pad an x87 number hold anything."""
    return bits(number, 10 if size == 16 and plan["has_x87"] else size)


def rejected(message):
    return {"Rejected": message.strip()}


class Recorder:
    """Collects stops, through either script's view of its debugger."""

    def __init__(self, debugger):
        self.debugger = debugger
        self.stops = []

    def state(self):
        return struct.unpack("<3Q", self.debugger.memory(plan["state"], 24))

    def pointer(self, address):
        """Addresses differ between builds, so a pointer is known by the object that it points into."""
        if address == 0:
            return {"Pointer": "null"}
        for name, start, end in plan["globals"]:
            if start <= address < end:
                return {"Pointer": f"{name}+{address - start}"}
        count = self.state()[2]
        table = self.debugger.memory(plan["objects"], 16 * count) if count else b""
        # The newest object comes first, because stack space is used again.
        for index, (start, size) in reversed(list(enumerate(struct.iter_unpack("<2Q", table)))):
            if start <= address < start + size:
                return {"Pointer": f"object{index}+{address - start}"}
        return {"Address": address}

    def own_frames(self, skip):
        for frame in itertools.islice(self.debugger.frames(), skip, MOST_FRAMES):
            yield frame
            if self.debugger.function(frame) == "main":
                return

    def describe(self, frame, callers=()):
        return {
            "function": self.debugger.function(frame) or "?",
            "line": self.debugger.line(frame),
            "call_lines": [self.debugger.line(caller) for caller in callers],
            "variables": list(self.debugger.variables(frame, self)),
        }

    def record(self, kind, skip=0):
        frames = list(self.own_frames(skip))
        if kind not in plan["reads"] or not frames:
            described = []
        elif kind == "Statement":
            described = [self.describe(frames[0], frames[1:])]
        else:
            described = [self.describe(frame) for frame in frames]
        events, checksum, _ = self.state()
        pc = self.debugger.pc(frames[0]) if frames else 0
        self.stops.append({"kind": kind, "pc": pc, "events": events, "checksum": checksum, "frames": described})

    def record_breakpoint(self, pc):
        if pc == plan["stop"]:
            self.record("Call", FRAMES_OF_RUNTIME["stop"])
        else:
            self.record("Statement", FRAMES_OF_RUNTIME["step"] if pc == plan["step"] else 0)

    def finish(self, exit_code):
        with open(plan["answer"], "w") as answer:
            json.dump({"stops": self.stops, "exit_code": exit_code}, answer)


def breakpoints():
    return filter(None, [plan["stop"], plan["step"], *plan["statements"]])
