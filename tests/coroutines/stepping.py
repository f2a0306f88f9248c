"""Steps through the resume funclets of async-coro.ll, and prints the values that gdb shows for each variable."""
import itertools

import gdb

VARIABLES = ["total", "scaled", "once"]


def read(name):
    value = gdb.selected_frame().read_var(name)
    return "unavailable" if value.is_optimized_out else str(value)


for funclet in ["work.resume.0", "work.resume.1"]:
    start = gdb.Breakpoint(f"*'{funclet}'", temporary=True)
    gdb.execute("continue", to_string=True)
    name, readings = gdb.selected_frame().name(), []
    while gdb.selected_frame().name() == name:
        readings.append([read(variable) for variable in VARIABLES])
        gdb.execute("nexti", to_string=True)
    for variable, values in zip(VARIABLES, zip(*readings)):
        print(f"{funclet} {variable}:", *(value for value, _ in itertools.groupby(values)))
