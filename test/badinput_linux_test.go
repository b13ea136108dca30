package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

func TestCommandThatCannotStart(t *testing.T) {
	dir := testenv.TempDir(t)
	text := filepath.Join(dir, "notes.txt")
	if err := os.WriteFile(text, []byte("notes\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for name, command := range map[string]string{
		"not on PATH":         "no-such-program",
		"no such file":        filepath.Join(dir, "absent"),
		"a folder":            dir,
		"not executable":      text,
		"not a program":       harness.WriteFile(t, filepath.Join(dir, "noise"), []byte("\x7fELF\x00\x01\x02")),
		"missing interpreter": harness.WriteFile(t, filepath.Join(dir, "script"), []byte("#!/no/such/shell\n")),
	} {
		t.Run(name, func(t *testing.T) {
			record := harness.NewRecord(t, command)
			const earlier = "an earlier profile"
			output := harness.WriteFile(t, filepath.Join(record.Dir, "profile.json.gz"), []byte(earlier))
			record.Exits(1, command)
			if string(harness.ReadFile(t, output)) != earlier {
				t.Error("the earlier profile was overwritten")
			}
			wantFiles(t, record.Dir, "profile.json.gz")
		})
	}
}

func TestUnwritableOutputIsFoundBeforeTheCommandStarts(t *testing.T) {
	dir := testenv.TempDir(t)
	readOnly := filepath.Join(dir, "read-only")
	if err := os.Mkdir(readOnly, 0o555); err != nil {
		t.Fatal(err)
	}
	for name, output := range map[string]string{
		"missing folder":   filepath.Join(dir, "absent", "p.json.gz"),
		"read-only folder": filepath.Join(readOnly, "p.json.gz"),
		"a folder":         readOnly,
		"under a file":     filepath.Join(harness.WriteFile(t, filepath.Join(dir, "file"), nil), "p.json.gz"),
	} {
		t.Run(name, func(t *testing.T) {
			result := harness.NewRecord(t, "-o", output, "echo", "started").Unprivileged().Exits(1, output)
			if result.Stdout != "" {
				t.Errorf("the command ran, and printed %q", result.Stdout)
			}
		})
	}
}

func TestRefusedPerfEventsAreExplained(t *testing.T) {
	record := harness.NewProgram(t, harness.Program(t, "noperf"), harness.Skink(), "record", "-s", "--sampler", "perf", "echo", "started")
	if result := record.Exits(1, "perf_event_open", "seccomp"); result.Stdout != "" {
		t.Errorf("the command ran, and printed %q", result.Stdout)
	}
	wantFiles(t, record.Dir)
}

func TestWrongUsage(t *testing.T) {
	for _, args := range [][]string{
		{"record"},
		{"record", "--no-such-flag", "true"},
		{"record", "-r", "0", "true"},
		{"record", "-r", "fast", "true"},
		{"record", "--sampler", "magic", "true"},
		{"report", "--format", "magic"},
		{"symbolize"},
		{"inspect"},
		{"no-such-command"},
	} {
		harness.New(t, args...).Exits(2, "--help")
	}
}

func TestDamagedProfileIsNamed(t *testing.T) {
	dir := testenv.TempDir(t)
	whole := harness.ReadFile(t, harness.Record(t, harness.Program(t, "work"), "20").Path)
	for name, content := range map[string][]byte{
		"empty":      nil,
		"cut":        whole[:len(whole)/2],
		"other JSON": []byte(`{"name": "skink"}`),
		"a program":  harness.ReadFile(t, harness.Program(t, "work")),
	} {
		path := harness.WriteFile(t, filepath.Join(dir, name), content)
		harness.New(t, "report", path).Exits(1, path)
	}
	harness.New(t, "report").Exits(1, "profile.json.gz", "skink record")
}

func TestDamagedBinaryIsNamed(t *testing.T) {
	dir := testenv.TempDir(t)
	for name, content := range map[string][]byte{
		"empty":  nil,
		"cut":    harness.ReadFile(t, harness.Program(t, "work"))[:40],
		"script": []byte("#!/bin/sh\n"),
	} {
		path := harness.WriteFile(t, filepath.Join(dir, name), content)
		harness.New(t, "symbolize", "-e", path, "0x1000").Exits(1, path)
		harness.New(t, "inspect", path).Exits(1, path)
	}
}
