package symbols_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/internal/base/addr"
	"github.com/skink-profiler/skink/test/testenv"
)

const localSource = `volatile long s;
	template <class A, class B> struct Pair { A a; B b; };
	typedef unsigned long Size;
	typedef struct { int x; } Point;
	enum Colour { red };
	static long mix(long x) { s = x; return x * s; }
	static long mix(const char *const p, Size, Colour, Point *) { s = *p; return s; }
	template <class T> static T twice(T x, int (*)(T, char)) { s = x; return 2 * s; }
	namespace ns { static void put(const Pair<const long, const char *> &p, Pair<short, Pair<int, Size>> &&) { s = p.a; } }
	namespace { struct Box { Box(int) { s = 9; } long get(volatile int *) const { return s; } }; void none() { s = 5; } }
	extern "C" inline void plain(int) { s = 6; }
	void work(int n) {
		auto first = [&](int i) { s = i * n; };
		for (int i = 0; i < n; i++) {
			auto second = [&](int i) { s = i + n; };
			first(i), second(i), [] { s = 7; }();
		}
	}
	int main(int n, char **v) {
		[&](long) mutable { s = n; }(1);
		work(n), none(), plain(n), ns::put({n, *v}, {});
		return mix(n) + mix(*v, 1, red, 0) + Box(n).get(0) + twice<Size>(n, 0);
	}`

// GCC gives local functions no linkage name. Inlined or not, they must be called what nm calls them where they are not.
func TestLocalFunctionsHaveOneNameInEveryBuild(t *testing.T) {
	t.Parallel()
	source := filepath.Join(t.TempDir(), "a.cc")
	if err := os.WriteFile(source, []byte(localSource), 0o600); err != nil {
		t.Fatal(err)
	}
	var want []string
	for line := range strings.Lines(testenv.Output(t, "nm", "-C", "--defined-only", testenv.Compile(t, "a.o", "g++", "-c", source))) {
		if fields := strings.SplitN(strings.TrimSpace(line), " ", 3); strings.ContainsAny(fields[1], "tTW") {
			want = append(want, fields[2])
		}
	}
	slices.Sort(want)
	want = slices.Compact(want)
	for _, level := range []string{"-O0", "-O2"} {
		m := open(t, testenv.Compile(t, "a", "g++", "-g", level, source))
		text, names := m.File.Section(".text"), map[string]bool{}
		for a := text.Addr; a < text.Addr+addr.File(text.Size); a++ {
			for _, f := range lookup(t, m, a).Frames {
				if f.File == source && f.Function != "" { // padding has a line and no function
					names[f.Function] = true
				}
			}
		}
		if got := slices.Sorted(maps.Keys(names)); !slices.Equal(got, want) {
			t.Errorf("%s has\n%s\nwant\n%s", level, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}
