package foreign

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/skink-profiler/skink/test/testenv"
)

// fingerprint changes with anything that changes the build: options, sources, commands, the compiler.
func (b *build) fingerprint() string {
	b.t.Helper()
	compiler, err := os.Stat(testenv.Tool(b.t, b.compiler()))
	if err != nil {
		b.t.Fatal(err)
	}
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%v %d %d %q %q %d", b.target, b.units, b.copies, b.compile, b.link, compiler.ModTime().Unix())
	sources, _ := filepath.Glob(filepath.Join(packageDir(), "testdata", "*"))
	for _, path := range append(sources, filepath.Join(packageDir(), "build.go")) {
		text, err := os.ReadFile(path)
		if err != nil {
			b.t.Fatal(err)
		}
		hash.Write(text)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// cached returns the folder that fill has filled for a key. Binaries name their objects and PDBs by
// absolute path, so a folder cannot be renamed into place: a link to it says that it is complete.
// Of two processes that build at once, the first to link wins.
func cached(t testing.TB, key string, fill func(dir string)) string {
	t.Helper()
	root := filepath.Join(testenv.ToolsDir(), "foreign")
	link := filepath.Join(root, key)
	if dir, err := filepath.EvalSymlinks(link); err == nil {
		_ = os.Chtimes(dir, time.Time{}, time.Now()) // see prune
		return dir
	}
	prune(root)
	if err := os.MkdirAll(root, 0o755); err != nil {
		t.Fatal(err)
	}
	fresh, err := os.MkdirTemp(root, key+".")
	if err != nil {
		t.Fatal(err)
	}
	published := false
	defer func() {
		if !published {
			_ = os.RemoveAll(fresh)
		}
	}()
	fill(fresh)
	published = os.Symlink(filepath.Base(fresh), link) == nil
	dir, err := filepath.EvalSymlinks(link)
	if err != nil {
		t.Fatalf("%v; remove %s to build afresh", err, root)
	}
	return dir
}

// prune removes the builds that no test has used for a week, and the links to them.
func prune(root string) {
	const week = 7 * 24 * time.Hour
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		path := filepath.Join(root, entry.Name())
		if info, err := os.Stat(path); err != nil || time.Since(info.ModTime()) > week {
			_ = os.RemoveAll(path)
		}
	}
}
