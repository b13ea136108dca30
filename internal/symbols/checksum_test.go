package symbols_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skink-profiler/skink/internal/base/checksum"
	"github.com/skink-profiler/skink/test/testenv"
)

func TestCompilersChecksums(t *testing.T) {
	t.Parallel()
	const text = "int main() {\n}\n"
	source := filepath.Join(t.TempDir(), "a.c")
	if err := os.WriteFile(source, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tc := range [][2]string{
		{"md5", testenv.Compile(t, "a", "clang", "-gdwarf-5", "-nostdlib", "-Wl,-e,main", source)},
		{"md5", linkWithPDB(t, text, "-g")},
		{"sha1", linkWithPDB(t, text, "-g", "-Xclang", "-gsrc-hash=sha1")},
		{"sha256", linkWithPDB(t, text, "-g", "-Xclang", "-gsrc-hash=sha256")},
	} {
		m := openWithPDB(t, tc[1])
		main, _ := m.File.Entry.Rel(m.File.Base)
		got := m.Checksum(main, m.Lookup(main).Real().File)
		if want := tc[0] + ":" + strings.Fields(testenv.Output(t, tc[0]+"sum", source))[0]; string(got) != want {
			t.Errorf("%s has %q, want %q", tc[1], got, want)
		}
		if !got.Matches([]byte(text)) || !got.Matches([]byte("int main() {\r\n}\r\n")) || got.Matches([]byte("\n"+text)) {
			t.Errorf("%s does not tell an edit from other line ends", got)
		}
	}

	m := openWithPDB(t, testenv.Compile(t, "a", "gcc", "-gdwarf-4", "-nostdlib", "-Wl,-e,main", source))
	main, _ := m.File.Entry.Rel(m.File.Base)
	for age, want := range map[time.Duration]checksum.Sum{-time.Hour: "", time.Hour: checksum.Unknown} {
		if err := os.Chtimes(source, time.Time{}, time.Now().Add(age)); err != nil {
			t.Fatal(err)
		}
		if got := m.Checksum(main, source); got != want {
			t.Errorf("a source written in %v has %q, want %q", age, got, want)
		}
	}
}
