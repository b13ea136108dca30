package embedsource

import (
	"maps"
	"os"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/profile/profiletest"
)

func TestOnlyHotTextFilesAreEmbedded(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"hot.c": "\ufeffcaf\xe9", "waits.c": "w", "cold.c": "c", "binary.c": "\x00"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	p := profiletest.Parse(t, "a{file=hot.c};b{file=binary.c};c{file=gone.c} 5000\nd{file=cold.c} 1\ne{file=waits.c} 1 blocked")
	p.Meta.Start = time.Now()
	embedded, hot := Into(p, nil)
	if want := map[string]string{"hot.c": "caf\ufffd", "waits.c": "w"}; !maps.Equal(p.Meta.Sources, want) || embedded != 2 || hot != 4 {
		t.Errorf("%d of %d: %q", embedded, hot, p.Meta.Sources)
	}
}
