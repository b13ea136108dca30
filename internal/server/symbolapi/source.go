package symbolapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skink-profiler/skink/internal/addr"
	"github.com/skink-profiler/skink/internal/module"
	"github.com/skink-profiler/skink/internal/symbols"
)

const sourceShape = `{"debugName":…, "debugId":…, "moduleOffset":"0x…", "file":…}`

func (h *Handler) source(ctx context.Context, body []byte) (reply, error) {
	var request struct{ DebugName, DebugID, ModuleOffset, File string }
	if err := decode(body, &request, sourceShape); err != nil {
		return nil, err
	}
	if request.File == "" {
		return nil, errors.New("the request names no file; send " + sourceShape)
	}
	offset, err := parseHex("moduleOffset", request.ModuleOffset)
	if err != nil {
		return nil, err
	}
	var text []byte
	err = h.modules.use(ctx, moduleKey{request.DebugName, request.DebugID}, func(m *module.Module) (err error) {
		// This is what keeps the route from reading any file that it is asked for.
		frames := m.Resolve(addr.Rel(offset).File(m.File.Base)).Frames
		if !slices.ContainsFunc(frames, func(f symbols.Frame) bool { return f.File == request.File }) {
			return fmt.Errorf("the debug information of %s does not name %q at %#x", request.DebugName, request.File, offset)
		}
		text, err = h.files.Source(m, request.File)
		return err
	})
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s holds zero bytes, so it is binary or UTF-16; save it as UTF-8", request.File)
	}
	text = bytes.TrimPrefix(text, byteOrderMark)
	return func(w *jsonWriter) {
		w.value(map[string]any{"file": request.File, "source": string(text), "symbolsLastModified": nil, "sourceLastModified": nil})
	}, nil
}
