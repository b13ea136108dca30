//go:build linux

package module_test

import (
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/test/testenv"
	"github.com/skink-profiler/skink/test/testenv/oracle"
)

func TestRepackedBuilds(t *testing.T) {
	w := newWorkshop(t)
	w.build("plain", "gcc")
	w.run("llvm-objcopy --compress-debug-sections=zstd plain zstd",
		"objcopy --compress-debug-sections=zlib-gnu plain zdebug",
		"mkdir lib", "cp plain lib/app.so",
		"zip -q -0 stored.apk shapes.cc lib/app.so", "zip -q deflated.apk lib/app.so",
		"llvm-objcopy --strip-sections plain bare")
	id := w.open("plain").ID.Code
	w.run("mkdir -p debug/.build-id/"+id[:2], "objcopy --only-keep-debug plain debug/.build-id/"+id[:2]+"/"+id[2:]+".debug")
	w.wantSections("zdebug", ".zdebug_info")
	if w.open("zstd").File.Section(".debug_info").Compression != object.Zstd || len(w.open("bare").File.Sections) > 0 {
		t.Fatal("llvm-objcopy has not done as it was asked")
	}
	for _, name := range []string{"zstd", "zdebug", "bare", "stored.apk!/lib/app.so", "deflated.apk!/lib/app.so"} {
		t.Run(name, func(t *testing.T) {
			w := workshop{t, w.dir}
			w.matches(w.open(name), "plain")
		})
	}
}

// The linker leaves a dropped function's debug information over real code, which misleads llvm-symbolizer.
// So the plain build is the one that never had the function.
func TestOptimisedBuilds(t *testing.T) {
	for _, tc := range []struct{ compiler, has string }{
		{"gcc -fuse-ld=bfd -gdwarf-4", "first.cold"},
		{"gcc -fuse-ld=mold -Wl,--icf=all", "first.cold"},
		{"gcc -flto", ".cold"},
		{"clang -flto=thin -fuse-ld=lld", "first"},
		{"clang -fuse-ld=lld -Wl,--icf=all", "right"},
	} {
		t.Run(tc.compiler, func(t *testing.T) {
			w := newWorkshop(t)
			w.build("plain", tc.compiler)
			w.build("app", tc.compiler+" -DWITH_UNUSED")
			listing := testenv.Output(t, "llvm-nm", w.path("app"))
			if !strings.Contains(listing, tc.has) || strings.Contains(listing, "unused") {
				t.Fatalf("want %s and no unused function in\n%s", tc.has, listing)
			}
			// Folded twins are one function, and either name is true of it.
			oracle.Compare(t, w.ask("plain"), lookupIn(w.open("app")), func(ours, llvm string, inlined bool) bool {
				return sameName(ours, llvm, inlined) || ours == "left(int)" && llvm == "_Z5righti"
			})
		})
	}
}

func Test64BitDWARF(t *testing.T) {
	w := newWorkshop(t)
	w.build("plain", "gcc")
	w.build("app", "gcc -gdwarf64")
	w.matches(w.open("app"), "plain")
}

func TestSplitDWARF(t *testing.T) {
	for _, tc := range []struct{ compiler, flags, packer string }{
		{"gcc", "-gdwarf-4", "dwp"},
		{"gcc", "-gdwarf-5 -fdebug-types-section", ""},
		{"gcc", "-gdwarf-5 -gdwarf64 -gz", ""},
		{"clang", "-gdwarf-4", "llvm-dwp"},
		{"clang", "-gdwarf-5", "llvm-dwp"},
	} {
		t.Run(tc.compiler+" "+tc.flags, func(t *testing.T) {
			w := newWorkshop(t)
			w.build("plain", tc.compiler)
			w.build("app", tc.compiler+" -gsplit-dwarf "+tc.flags)
			w.wantSections("app-2.dwo", ".debug_info.dwo")
			w.matches(w.open("app"), "plain")
			if tc.packer != "" {
				w.run(tc.packer+" -o app.dwp app-1.dwo app-2.dwo", "rm app-1.dwo app-2.dwo")
				w.matches(w.open("app"), "plain")
			}
		})
	}
}

func TestMovedMissingAndStaleSplitFiles(t *testing.T) {
	w := newWorkshop(t)
	w.build("plain", "gcc")
	w.build("app", "gcc -gsplit-dwarf")
	w.build("other", "gcc -gsplit-dwarf -Dshapes=other")
	w.run("mkdir moved", "mv app-1.dwo app-2.dwo moved")
	w.matches(w.open("app", "moved"), "plain")

	// Only the skeleton is left: the innermost line, under the real function's name.
	answers := w.ask("plain")
	for i, a := range answers {
		a.Frames[0].Name = a.Frames[len(a.Frames)-1].Name
		answers[i].Frames = a.Frames[:1]
	}
	keepsLines := func(hint ...string) {
		t.Helper()
		m := w.open("app")
		oracle.Compare(t, answers, lookupIn(m), func(ours, llvm string, _ bool) bool {
			return strings.HasPrefix(ours, "first") && strings.HasPrefix(llvm, "first") ||
				sameName(strings.TrimSuffix(ours, " [clone .cold]"), llvm, false)
		})
		w.wantHint(m, hint...)
	}
	keepsLines(".dwo is missing", "1 more", "app.dwp")
	w.run("mv other-1.dwo app-1.dwo", "mv other-2.dwo app-2.dwo")
	keepsLines("another build", "DWO ID")
}

func TestDWZ(t *testing.T) {
	for _, tc := range []struct{ compiler, dwz, section string }{
		{"gcc -gdwarf-4", "dwz", ".gnu_debugaltlink"},
		{"gcc -gdwarf-5", "dwz --dwarf-5", ".debug_sup"},
	} {
		t.Run(tc.section, func(t *testing.T) {
			w := newWorkshop(t)
			w.build("plain", tc.compiler)
			w.run("mkdir bin shared", "cp plain bin/app", "cp plain bin/twin", tc.dwz+" -r -m shared/common bin/app bin/twin")
			w.wantSections("bin/app", tc.section)
			w.wantSections("shared/common", ".debug_info")
			w.matches(w.open("bin/app"), "plain")
			w.run("mv shared moved")
			w.matches(w.open("bin/app", "moved"), "plain")

			// Another build's file would give its own names.
			w.build("other", tc.compiler+" -Dfill=full")
			w.run("mkdir shared", "cp other twin", tc.dwz+" -m shared/common other twin")
			m := w.open("bin/app")
			oracle.Compare(t, w.ask("plain"), lookupIn(m), func(ours, llvm string, inlined bool) bool {
				return inlined && ours == "" || sameName(strings.TrimSuffix(ours, " [clone .cold]"), llvm, inlined) || ours == "first.cold"
			})
			w.wantHint(m, "shared/common", "another build")
		})
	}
}

func TestMiniDebugInfo(t *testing.T) {
	w := newWorkshop(t)
	w.build("plain", "clang")
	w.run("llvm-objcopy --strip-debug plain symbols", "objcopy --only-keep-debug symbols mini")
	// Fedora's way, and Android's.
	for _, xz := range []string{"xz", "xz --check=crc32 --block-size=512"} {
		w.run(xz+" -kf mini", "llvm-objcopy --strip-all plain app", "llvm-objcopy --add-section .gnu_debugdata=mini.xz app")
		m := w.open("app")
		for _, answer := range w.ask("plain") {
			if got, want := m.Resolve(answer.Addr).Real().Function, answer.Frames[len(answer.Frames)-1].Name; !sameName(got, want, false) {
				t.Fatalf("%s: %v is in %q, want %q (%v)", xz, answer.Addr, got, want, m.Trouble())
			}
		}
	}
}
