package test

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/cache"
	"github.com/skink-profiler/skink/test/harness"
)

func TestCacheCommand(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	entry, err := cache.New(folder, 1<<20).Put("key", func(w io.Writer) error {
		_, err := w.Write(make([]byte, 2048))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	run := func(size string, status int, want string, args ...string) {
		t.Helper()
		c := harness.New(t, append([]string{"cache"}, args...)...)
		c.Env = append(c.Env, "SKINK_CACHE_DIR="+folder, "SKINK_CACHE_SIZE="+size)
		if r := c.Exits(status); !strings.Contains(r.Stdout+r.Stderr, want) {
			t.Errorf("cache %q lacks %q:\n%s%s", args, want, r.Stdout, r.Stderr)
		}
	}
	run("1G", 0, "2.0 KiB of 1.0 GiB")
	run("off", 0, "switched off")
	run("lots", 1, "SKINK_CACHE_SIZE")
	run("", 2, "invalid argument", "purge")
	run("", 0, "Removed 2.0 KiB", "clear")
	if _, err := os.Stat(entry); err == nil {
		t.Error("the entry is still there")
	}
}
