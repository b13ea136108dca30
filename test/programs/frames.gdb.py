# Prints each thread's frames as JSON, for the tests that compare backtraces with gdb's.
import json
import gdb

threads = []
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frames, frame = [], gdb.newest_frame()
    while frame is not None and len(frames) < 100:
        # gdb deduces tail calls from debug information; they are not on the stack.
        real = frame
        while real.type() == gdb.INLINE_FRAME:
            real = real.older()
        if real.type() != gdb.TAILCALL_FRAME:
            place = frame.find_sal()
            frames.append({
                "address": hex(frame.pc()),
                "function": frame.name() or "",
                "file": place.symtab.filename if place.symtab else "",
                "line": place.line,
            })
        frame = frame.older()
    threads.append({"tid": thread.ptid[1], "frames": frames})
print("FRAMES" + json.dumps({"threads": threads}))
