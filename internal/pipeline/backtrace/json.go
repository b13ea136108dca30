package backtrace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
)

type jsonFrame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     uint32 `json:"line,omitempty"`
	Module   string `json:"module,omitempty"`
	Address  string `json:"address"`
	Method   string `json:"method"`
}

// WriteJSON writes every frame of every thread. It streams, since an overflowed stack has a great many.
func (t *Trace) WriteJSON(w io.Writer) error {
	out := bufio.NewWriter(w)
	encoded := map[*Frame][]byte{}
	out.WriteString(`{"threads":[`)
	for i, thread := range t.Threads {
		if i > 0 {
			out.WriteByte(',')
		}
		fmt.Fprintf(out, `{"tid":%d,"name":%s,"frames":[`, thread.TID, marshal(thread.Name))
		for j, f := range thread.Frames {
			if j > 0 {
				out.WriteByte(',')
			}
			if encoded[f] == nil {
				encoded[f] = f.encode()
			}
			out.Write(encoded[f])
		}
		out.WriteByte(']')
		if thread.Incomplete != "" {
			fmt.Fprintf(out, `,"incomplete":%s`, marshal(thread.Incomplete))
		}
		out.WriteByte('}')
	}
	out.WriteByte(']')
	if t.System != "" {
		if t.Cause != "" {
			fmt.Fprintf(out, `,"cause":%s`, marshal(t.Cause))
		}
		fmt.Fprintf(out, `,"system":%s,"modules":%s`, marshal(t.System), marshal(t.Modules))
	}
	out.WriteString("}\n")
	return out.Flush()
}

func (f *Frame) encode() []byte {
	objects := make([][]byte, len(f.Functions))
	for i, fn := range f.Functions {
		method := f.Method
		if f.IsLabel(i) {
			method = labelMethod
		}
		objects[i] = marshal(jsonFrame{fn.Function, fn.File, fn.Line, f.Module, f.PC.String(), method})
	}
	return bytes.Join(objects, []byte{','})
}

// marshal leaves the angle brackets of C++ names as they are.
func marshal(v any) []byte {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // strings and numbers cannot fail
	return bytes.TrimSuffix(buf.Bytes(), []byte{'\n'})
}
