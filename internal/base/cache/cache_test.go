package cache

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func writing(content string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, c *Cache, key, content string) string {
	t.Helper()
	path, err := c.Put(key, writing(content))
	must(t, err)
	return path
}

func get(c *Cache, key string) (string, bool) {
	file, ok := c.Open(key)
	if !ok {
		return "", false
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err == nil
}

func age(t *testing.T, by time.Duration, paths ...string) {
	t.Helper()
	for _, path := range paths {
		must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-by)))
	}
}

func TestAnyKeyStaysInTheFolder(t *testing.T) {
	c := New(t.TempDir(), 1<<20)
	for _, key := range []string{"", "a", "A", "../../x", "/etc/passwd", "a\x00b", strings.Repeat("é", 9999)} {
		path := put(t, c, key, key)
		if got, ok := get(c, key); !ok || got != key || filepath.Dir(path) != c.dir {
			t.Errorf("%.20q is in %s and reads %.20q, %v", key, path, got, ok)
		}
	}
}

func TestDamagedEntriesAreDropped(t *testing.T) {
	content := strings.Repeat("x", blockSize+100)
	for name, damage := range map[string]func(path, other string) error{
		"cut":      func(path, _ string) error { return os.Truncate(path, blockSize) },
		"changed":  func(path, _ string) error { return os.WriteFile(path, []byte(content[1:]+"y"), 0o600) },
		"bad seal": func(path, _ string) error { return os.WriteFile(path+sealSuffix, nil, 0o600) },
		"foreign": func(path, other string) error {
			return errors.Join(os.Rename(other, path), os.Rename(other+sealSuffix, path+sealSuffix))
		},
	} {
		c := New(t.TempDir(), 1<<30)
		path := put(t, c, "key", content)
		if _, ok := c.Get("key"); !ok {
			t.Fatal("a sound entry is a miss")
		}
		must(t, damage(path, put(t, c, "other", "other")))
		_, ok := c.Get("key")
		if _, err := os.Stat(path); ok || err == nil {
			t.Errorf("%s: hit %v, and the file gives %v", name, ok, err)
		}
	}
}

func TestEvictsTheLongestUnused(t *testing.T) {
	c, content := New(t.TempDir(), 3500), strings.Repeat("x", 1000)
	for i, key := range []string{"a", "b", "c"} {
		path := put(t, c, key, content)
		age(t, time.Duration(10-i)*time.Minute, path, path+sealSuffix)
	}
	crashed, running := c.path("x")+".1"+tempSuffix, c.path("x")+".2"+tempSuffix
	must(t, errors.Join(os.WriteFile(crashed, nil, 0o600), os.WriteFile(running, nil, 0o600)))
	age(t, 2*abandonedAfter, crashed)
	c.Get("a")
	put(t, c, "d", content)
	for path, want := range map[string]bool{c.path("a"): true, c.path("b"): false, c.path("c"): true, c.path("d"): true, crashed: false, running: true} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v; want it kept: %v", path, err, want)
		}
	}
	if _, err := c.Put("e", writing(strings.Repeat(content, 4))); !errors.Is(err, ErrTooLarge) {
		t.Errorf("an entry over the quota: %v", err)
	}
}

func TestUnfinishedWritesLeaveNothing(t *testing.T) {
	c, cause := New(t.TempDir(), 1<<20), errors.New("cut off")
	if _, err := c.Put("key", func(w io.Writer) error { return errors.Join(writing("half")(w), cause) }); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	if runtime.GOOS != "windows" { // where an open file cannot be removed
		started, release := make(chan struct{}), make(chan struct{})
		c.PutLater("slow", func(io.Writer) error {
			close(started)
			<-release
			return nil
		})
		<-started
		c.Finish(0)
		close(release)
		c.background.Wait()
	}
	if files, _ := os.ReadDir(c.dir); len(files) > 0 {
		t.Errorf("left %v", files)
	}
}

// Caches share nothing but the folder, just as processes do.
func TestRacingUsersNeverSeeWrongContent(t *testing.T) {
	folder := t.TempDir()
	var users sync.WaitGroup
	for user := range 4 {
		users.Go(func() {
			c := New(folder, 3000)
			for i := range 50 {
				key := fmt.Sprint(i % 5)
				_, _ = c.Put(key, writing(strings.Repeat(key, 1000+user)))
				if got, ok := get(c, key); ok && (len(got) < 1000 || strings.Trim(got, key) != "") {
					t.Errorf("%s reads %q", key, got)
				}
				if i%20 == user {
					_, _ = c.Clear()
				}
			}
		})
	}
	users.Wait()
}

func TestMisses(t *testing.T) {
	c := New(t.TempDir(), 1<<20)
	c.NoteMiss("key")
	age(t, time.Hour, c.path("key")+missSuffix)
	if !c.Missed("key", 24*time.Hour) || c.Missed("key", time.Minute) || c.Missed("other", 24*time.Hour) {
		t.Error("a miss must count for its own key, until it is too old")
	}
	if put(t, c, "key", ""); c.Missed("key", 24*time.Hour) {
		t.Error("a miss outlives the entry's arrival")
	}
}

func TestUnusableCachesHoldNothing(t *testing.T) {
	caches := []*Cache{nil, New(put(t, New(t.TempDir(), 99), "a file", ""), 99)}
	if runtime.GOOS != "windows" {
		open := New(t.TempDir(), 99)
		put(t, open, "key", "planted")
		must(t, os.Chmod(open.dir, 0o777))
		caches = append(caches, open)
	}
	for i, c := range caches {
		c.NoteMiss("key")
		_, err := c.Put("key", nil)
		if _, ok := c.Get("key"); ok || !errors.Is(err, ErrUnavailable) || c.Missed("key", time.Hour) {
			t.Errorf("cache %d: hit %v, %v", i, ok, err)
		}
	}
}

func TestClearSparesOtherFiles(t *testing.T) {
	c := New(t.TempDir(), 1<<20)
	put(t, c, "key", "content")
	c.NoteMiss("other")
	notes := filepath.Join(c.dir, "notes.tmp")
	must(t, os.WriteFile(notes, []byte("mine"), 0o600))
	removed, err := c.Clear()
	must(t, err)
	left, _ := c.Usage()
	if kept, _ := os.ReadFile(notes); removed.Entries != 1 || removed.Misses != 1 || left != (Usage{}) || !bytes.Equal(kept, []byte("mine")) {
		t.Errorf("removed %+v, left %+v and %q", removed, left, kept)
	}
}

func TestParseQuota(t *testing.T) {
	for text, want := range map[string]int64{"": defaultQuota, "0": 0, "OFF": 0, "123": 123, "500M": 500 << 20, "1.5 GiB": 3 << 29, "2kb": 2048,
		"-1": -1, "lots": -1, "NaN": -1, "1e30": -1, "G": -1} {
		if got, err := parseQuota(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
}

func FuzzParseQuota(f *testing.F) {
	for _, seed := range []string{"2.5 GiB", "off", "NaN", "-1k", "1e300t"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, setting string) {
		if n, err := parseQuota(setting); n < 0 || err != nil && n != 0 {
			t.Errorf("%d, %v", n, err)
		}
	})
}

func FuzzEntryOnDisk(f *testing.F) {
	c := New(f.TempDir(), 1<<20)
	f.Add([]byte("content"), false)
	f.Add([]byte("contend"), false)
	f.Add([]byte{}, true)
	f.Fuzz(func(t *testing.T, data []byte, inSeal bool) {
		path := put(t, c, "key", "content")
		if inSeal {
			path += sealSuffix
		}
		must(t, os.WriteFile(path, data, 0o600))
		if got, ok := get(c, "key"); ok && got != "content" {
			t.Errorf("got %q", got)
		}
	})
}
