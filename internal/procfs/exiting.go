package procfs

import (
	"bytes"
	"os"
	"strconv"
)

// RunsOn reports whether a thread exists and has not begun to exit.
func RunsOn(tid int) bool {
	const flagsField, exiting = 6, 0x4 // counted from the field after the name; PF_EXITING
	text, _ := os.ReadFile(Path(tid, "stat"))
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) <= flagsField {
		return false
	}
	flags, err := strconv.ParseUint(string(fields[flagsField]), 10, 64)
	return err == nil && flags&exiting == 0
}
