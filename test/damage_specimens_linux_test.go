package test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/profile"
	"github.com/skink-profiler/skink/internal/profile/journal"
	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/foreign"
)

// specimen is a sound file that a test may change, with the commands that read it.
type specimen struct {
	path string
	uses []use
	seal func([]byte) []byte // if set, it repairs a checksum or adds a wrapping, so that damage gets further
}

// use is one run of skink. If it is a server, ask makes requests of it.
type use struct {
	args  []string
	stdin string
	ask   func(t *testing.T, url string)
}

func run(args ...string) use { return use{args: args} }

func copied(t *testing.T, file string) string {
	return place(t, file, testenv.TempDir(t), filepath.Base(file))
}

// binaryUses are the commands that take a binary, which may lead them to a file beside it.
func binaryUses(t *testing.T, binary string, flags ...string) []use {
	t.Helper()
	symbols := harness.Output(t, append([]string{"dump-syms", binary}, flags...)...)
	header := strings.Fields(symbols[:strings.IndexByte(symbols, '\n')])
	var addresses, frames []string
	for _, found := range regexp.MustCompile(`(?m)^(?:FUNC|PUBLIC) (?:m )?([0-9a-f]+) `).FindAllStringSubmatch(symbols, 200) {
		addresses, frames = append(addresses, "0x"+found[1]), append(frames, fmt.Sprintf("[0,%d]", hexMatch(t, "(.*)", found[1])))
	}
	first := addresses[len(addresses)/2]
	serve := func(t *testing.T, url string) {
		module := fmt.Sprintf(`"debugName":%q,"debugId":%q`, header[4], header[3])
		request(t, url+"/symbolicate/v5", fmt.Sprintf(`{"memoryMap":[[%q,%q]],"stacks":[[%s]]}`, header[4], header[3], strings.Join(frames, ",")))
		request(t, url+"/asm/v1", fmt.Sprintf(`{%s,"startAddress":%q,"size":"0x40"}`, module, first))
		request(t, url+"/source/v1", fmt.Sprintf(`{%s,"moduleOffset":%q,"file":%q}`, module, first, harness.Source("crash.c")))
	}
	return []use{
		{args: append([]string{"symbolize", "--relative", "-e", binary}, flags...), stdin: strings.Join(addresses, "\n") + "\n"},
		run(append([]string{"inspect", binary}, flags...)...),
		run(append([]string{"inspect", binary, first}, flags...)...),
		run(append([]string{"dump-syms", binary}, flags...)...),
		{args: []string{"serve", "-P", "0", "--symbol-dir", filepath.Dir(strings.Split(binary, "!")[0])}, ask: serve},
	}
}

func viewing(path string) use {
	return use{args: []string{"view", "-n", "-P", "0", path}, ask: func(t *testing.T, url string) {
		for query := range strings.FieldsSeq("profile timeline?rows=0&buckets=50 tree tree?inverted=1 path flame chart?buckets=50 functions markers counter?id=0&buckets=9") {
			request(t, url+"api/"+query, "")
		}
		for fn := range 12 {
			for _, query := range []string{"neighbours", "source", "assembly"} {
				request(t, fmt.Sprintf("%sapi/%s?fn=%d", url, query, fn), "")
			}
		}
		request(t, url+"profile.json", "")
	}}
}

func profileSpecimen(t *testing.T, data []byte, seal func([]byte) []byte) specimen {
	dir := testenv.TempDir(t)
	path, sound := harness.WriteFile(t, filepath.Join(dir, "input"), data), harness.WriteFile(t, filepath.Join(dir, "sound"), data)
	return specimen{path: path, seal: seal, uses: []use{
		run("import", "-s", path), run("report", path), run("report", "--format", "json", "--time", "wall", path),
		run("report", "--format", "inverted", path), run("report", "--markers", path), run("report", "--modules", path),
		run("export", "--format", "pprof", path), run("export", "--format", "svg", path), run("export", "--format", "otlp", path),
		run("diff", sound, path), viewing(path),
	}}
}

func binarySpecimen(t *testing.T, binary string, flags ...string) specimen {
	return specimen{path: binary, uses: binaryUses(t, binary, flags...)}
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data) // a Buffer takes everything
	_ = w.Close()
	return out.Bytes()
}

func gunzipped(t *testing.T, data []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func journalOf(t *testing.T, p *profile.Profile) []byte {
	var out bytes.Buffer
	if err := new(journal.Writer).Append(&out, p); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// resealJournal gives a journal of one entry the right length and checksum.
func resealJournal(data []byte) []byte {
	if at := bytes.IndexByte(data, '\n') + 1; at > 0 && len(data) > at+8 {
		binary.LittleEndian.PutUint32(data[at:], uint32(len(data)-at-8))
		binary.LittleEndian.PutUint32(data[at+4:], crc32.ChecksumIEEE(data[at+8:]))
	}
	return data
}

func zipOf(t *testing.T, header *zip.FileHeader, content []byte) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	member, err := w.CreateRaw(header)
	if err == nil {
		_, err = member.Write(content)
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// eachSpecimen runs test on a file of every kind that skink reads, side by side.
func eachSpecimen(t *testing.T, test func(t *testing.T, s specimen)) {
	work := harness.Program(t, "work")
	recording := harness.Record(t, work, "30")
	stored := harness.ReadFile(t, recording.Path)
	crash := linuxCore.build(t)
	core := linuxCore.dump(t, crash, "segv", "1")
	briefly := func(t *testing.T, program string) string { return textFile(t, "#!/bin/sh\nexec "+program+" 30\n") }
	perfData := perfRecord(t, briefly(t, work), "--call-graph", "dwarf,512")
	piped := perfRecord(t, briefly(t, work), "-g", "-z", "-o", "-")

	perfSpecimen := func(path string) specimen { return specimen{path: path, uses: []use{run("import", "-s", path)}} }
	dumpSpecimen := func(path string, flags ...string) specimen {
		return specimen{path: path, uses: []use{run(append([]string{"backtrace", path}, flags...)...)}}
	}
	// companion is the file at path in the folder of a binary.
	companion := func(t *testing.T, binary, path string) specimen {
		return specimen{path: filepath.Join(filepath.Dir(binary), path), uses: binaryUses(t, binary)}
	}
	mac := func(t *testing.T) (binary, debug string) {
		p := foreign.Build(t, foreign.MacARM64)
		binary, debug = copied(t, p.Binary), strings.TrimPrefix(p.Debug, p.Dir)
		place(t, p.Debug, filepath.Dir(binary), debug)
		return binary, debug
	}
	windows := func(t *testing.T, target foreign.Target) string {
		p := foreign.Build(t, target)
		binary := copied(t, p.Binary)
		place(t, p.Debug, filepath.Dir(binary), "program.pdb")
		return binary
	}
	kinds := map[string]func(t *testing.T) specimen{
		"ELF": func(t *testing.T) specimen {
			s := binarySpecimen(t, copied(t, crash))
			s.uses = append(s.uses, run("backtrace", "--exe", s.path, core))
			return s
		},
		"ELF of a recording": func(t *testing.T) specimen {
			program := copied(t, work)
			data, own := perfRecord(t, briefly(t, program), "--call-graph", "dwarf,512"), harness.Record(t, program, "30").Path
			return specimen{path: program, uses: []use{run("import", "-s", data), run("import", "-s", own), viewing(own)}}
		},
		"ELF for ARM": func(t *testing.T) specimen { return binarySpecimen(t, armCore.build(t, "-funwind-tables")) },
		"debug file": func(t *testing.T) specimen {
			binary := copied(t, crash)
			testenv.Output(t, "objcopy", "--only-keep-debug", "--compress-debug-sections", binary, binary+".debug")
			testenv.Output(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+binary+".debug", binary)
			return companion(t, binary, "crash.debug")
		},
		"split DWARF": func(t *testing.T) specimen {
			return companion(t, harness.Program(t, "work", "-gsplit-dwarf"), "work.dwo")
		},
		"zip": func(t *testing.T) specimen {
			content := harness.ReadFile(t, crash)
			header := &zip.FileHeader{Name: "lib/crash", CompressedSize64: uint64(len(content)), UncompressedSize64: uint64(len(content))}
			path := harness.WriteFile(t, filepath.Join(testenv.TempDir(t), "app.apk"), zipOf(t, header, content))
			return specimen{path: path, uses: binaryUses(t, path+"!/lib/crash")}
		},
		"Mach-O": func(t *testing.T) specimen {
			binary, _ := mac(t)
			return binarySpecimen(t, binary)
		},
		"universal Mach-O": func(t *testing.T) specimen {
			return binarySpecimen(t, foreign.Universal(t, "both", foreign.Build(t, foreign.MacAMD64).Binary, foreign.Build(t, foreign.MacARM64).Binary), "--arch", "x86_64")
		},
		"dSYM": func(t *testing.T) specimen {
			binary, debug := mac(t)
			return companion(t, binary, debug)
		},
		"PE":  func(t *testing.T) specimen { return binarySpecimen(t, windows(t, foreign.WindowsAMD64)) },
		"PDB": func(t *testing.T) specimen { return companion(t, windows(t, foreign.WindowsX86), "program.pdb") },
		"cabinet": func(t *testing.T) specimen {
			p, dir := foreign.Build(t, foreign.WindowsAMD64), testenv.TempDir(t)
			uses := binaryUses(t, p.Binary)
			serve := uses[len(uses)-1]
			serve.args = []string{"serve", "-P", "0", "--symbol-dir", dir}
			id := strings.Fields(harness.Output(t, "dump-syms", p.Binary))[3]
			return specimen{path: place(t, cabinetOf(t, p.Debug), dir, "program.pdb/"+id+"/program.pd_"), uses: []use{serve}}
		},
		"Breakpad": func(t *testing.T) specimen {
			uses, path := binaryUses(t, crash), filepath.Join(testenv.TempDir(t), "crash.sym")
			harness.Output(t, "dump-syms", crash, "-o", path)
			symbolize, serve := uses[0], uses[len(uses)-1]
			symbolize.args, serve.args = []string{"symbolize", "-e", path}, []string{"serve", "-P", "0", "--symbol-dir", filepath.Dir(path)}
			return specimen{path: path, uses: []use{symbolize, serve, run("inspect", path), run("inspect", path, strings.Fields(symbolize.stdin)[0])}}
		},
		"core": func(t *testing.T) specimen { return dumpSpecimen(copied(t, core)) },
		"minidump": func(t *testing.T) specimen {
			p := foreignSystems[0].build(t)
			p.dumpedImage = p.image
			return dumpSpecimen(p.crash(t, 0, 0x10, "unused"), "--symbol-dir", filepath.Dir(p.file))
		},
		"perf.data":                       func(t *testing.T) specimen { return perfSpecimen(copied(t, perfData)) },
		"perf.data, piped and compressed": func(*testing.T) specimen { return perfSpecimen(piped) },
		"profile":                         func(t *testing.T) specimen { return profileSpecimen(t, gunzipped(t, stored), nil) },
		"gzipped profile":                 func(t *testing.T) specimen { return profileSpecimen(t, stored, nil) },
		"Gecko": func(t *testing.T) specimen {
			return profileSpecimen(t, harness.ReadFile(t, filepath.Join(testenv.Root(), "internal/format/firefox/testdata/raw.json")), nil)
		},
		"pprof": func(t *testing.T) specimen {
			return profileSpecimen(t, gunzipped(t, []byte(harness.Output(t, "export", "--format", "pprof", recording.Path))), gzipped)
		},
		"folded": func(t *testing.T) specimen {
			return profileSpecimen(t, []byte(recording.Report("--format", "folded", "--time", "wall")), nil)
		},
		"journal": func(t *testing.T) specimen {
			return profileSpecimen(t, journalOf(t, recording.Profile()), resealJournal)
		},
	}
	for name, prepare := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := prepare(t)
			if _, err := os.Stat(s.path); err != nil {
				t.Fatal(err)
			}
			test(t, s)
		})
	}
}
