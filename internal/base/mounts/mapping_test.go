//go:build linux

package mounts

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// backing returns the kernel's line about the mapping of data.
func backing(t *testing.T, data []byte) string {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		t.Fatal(err)
	}
	_, line, _ := strings.Cut(string(maps), strings.TrimPrefix(fmt.Sprintf("%p-", &data[0]), "0x"))
	line, _, _ = strings.Cut(line, "\n")
	return line
}

func mapNewFile(t *testing.T) (content, data []byte, release func() error) {
	dir, err := os.MkdirTemp("/dev/shm", "skink") // a mount that does not stand
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	path, content := filepath.Join(dir, "file"), make([]byte, 9<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if data, release, err = Map(file, len(content)); err != nil {
		t.Fatal(err)
	}
	return content, data, release
}

func TestMappingMovesUnderItsReader(t *testing.T) {
	defer Spare()()
	content, data, release := mapNewFile(t)
	for deadline, moved := time.Now().Add(time.Minute), false; !moved; {
		moved = strings.HasSuffix(backing(t, data), "(deleted)")
		if !bytes.Equal(data, content) || time.Now().After(deadline) {
			t.Fatalf("the bytes differ, or are never copied: %s", backing(t, data))
		}
	}
	if err := release(); err != nil || onDisk.used.Load()+inMemory.used.Load() != 0 {
		t.Errorf("release: %v, and %d and %d bytes are still counted", err, onDisk.used.Load(), inMemory.used.Load())
	}
}

func TestFileOnAStandingMountIsLeftInPlace(t *testing.T) {
	defer Spare()()
	file, err := os.Open("/usr/bin/env")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if !Stands(file) {
		t.Error("a file in /usr would be copied")
	}
}

func TestReleaseDuringTheCopy(t *testing.T) {
	defer Spare()()
	var group sync.WaitGroup
	for i := range 4 {
		_, _, release := mapNewFile(t)
		group.Go(func() {
			time.Sleep(time.Duration(i) * time.Millisecond)
			if err := release(); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if paths := Uncopied(); paths != nil {
		t.Errorf("files that are closed are said to keep their mount: %q", paths)
	}
}
