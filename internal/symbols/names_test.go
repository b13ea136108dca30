package symbols

import (
	"strconv"
	"strings"
	"testing"
)

func TestReadable(t *testing.T) {
	for name, want := range map[string]string{
		"main":                    "main",
		"_Z":                      "_Z",
		"_Reset":                  "_Reset",
		"main.(*T).Run":           "main.(*T).Run",
		"?f@ns@@YAXH@Z":           "ns::f(int)",
		"?f@ns@@YAX":              "?f@ns@@YAX",
		"parse.llvm.123456":       "parse",
		"_ZN2ns1fEi.llvm.123456":  "ns::f(int)",
		"_ZN2ns1fEi.cold":         "ns::f(int) [clone .cold]",
		"_RNvNtCs1234_3app2io3go": "_RNvNtCs1234_3app2io3go",
		"_RNvNtCs1234_3app2io2go": "app::io::go",
		"_ZN3app2go28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.1": "app::go::{{closure}}",
	} {
		if got := Demangle(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestClangNames(t *testing.T) {
	for _, tc := range [][2]string{
		{"___ZN2ns1fEi_block_invoke_2", "invocation function for block in ns::f(int)"},
		{"___Zero", "___Zero"},
		{"_ZN1SC1B3tagEic", "S::S[abi:tag](int, char)"},
		{"_ZN1SC1B3tagILi0EEEic", "S::S<0>(int, char)"},
		{"_ZN1SC2B3tagILi0EEEPKc", "S::S<0>(char const*)"},
		{"_ZNK1ScvT_B3tagIiEEv", "S::operator int<int>() const"},
	} {
		if got := Demangle(tc[0]); got != tc[1] {
			t.Errorf("%s is %q, want %q", tc[0], got, tc[1])
		}
	}
}

// The texts are c++filt's.
func TestNamesWithDependentQualifiers(t *testing.T) {
	for name, want := range map[string]string{
		"_ZN4llvm10checkedAddIlEENSt9enable_ifIXsr3std9is_signedIT_EE5valueENS_8OptionalIS2_EEE4typeES2_S2_": "std::enable_if<std::is_signed<long>::value, llvm::Optional<long> >::type llvm::checkedAdd<long>(long, long)",
		"_Z5usr1xIcENSt9enable_ifIXntsr1AIT_EE1vEvE4typeES1_":                                                "std::enable_if<!A<char>::v, void>::type usr1x<char>(char)",
	} {
		if got := Demangle(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestRustNamesKeepTheirUnderscores(t *testing.T) {
	for _, tc := range [][2]string{
		{"_ZN3std28__rust_begin_short_backtrace17h0123456789abcdefE", "std::__rust_begin_short_backtrace"},
		{"_ZN4_app1_3_go17h0123456789abcdefE.cold", "_app::_::_go"},
		{"_ZN10_$LT$T$GT$4_new17h0123456789abcdefE", "<T>::_new"},
		{"_RNvCs1234_3app4___go", "app::__go"},
		{"_ZN3_ns17handle_everythingEv", "_ns::handle_everything()"},
	} {
		if got := Demangle(tc[0]); got != tc[1] {
			t.Errorf("%s is %q, want %q", tc[0], got, tc[1])
		}
	}
}

func TestRealName(t *testing.T) {
	for _, tc := range [][3]string{
		{"parse", "parse.constprop.0", "parse"},
		{"__GI___libc_malloc", "malloc", "malloc"},
		{"__GI__IO_flush", "_IO_flush.part.0", "_IO_flush"},
		{"__libc_start_main_impl", "__libc_start_main", "__libc_start_main"},
		{"folded", "twin", "folded"},
		{"_Z1fv", "_Z1gv", "_Z1fv"},
		{"f", "_ZL1fi.isra.0.cold", "_ZL1fi"},
		{"f", "_ZN7a..cold1fE", "_ZN7a..cold1fE"},
		{"", "parse.cold", "parse.cold"},
	} {
		if got := realName(tc[0], tc[1]); got != tc[2] {
			t.Errorf("realName(%q, %q) = %q, want %q", tc[0], tc[1], got, tc[2])
		}
	}
}

// doubling returns a name in which each parameter is a pair of the one before.
func doubling(levels int) string {
	name := "_Z1f1PIiiE"
	for i := range levels {
		previous := "S" + strings.ToUpper(strconv.FormatInt(int64(i), 36)) + "_"
		name += "S_I" + previous + previous + "E"
	}
	return name
}

func TestDemangledLengthIsBounded(t *testing.T) {
	for _, name := range []string{doubling(100), "_Z1f" + strings.Repeat("P", maxMangled) + "i"} {
		if got := Demangle(name); len(got) > max(len(name), maxDemangled+len("…")) {
			t.Errorf("%d bytes became %d", len(name), len(got))
		}
	}
	if got := Demangle(doubling(100)); !strings.HasPrefix(got, "f(P<int, int>, P<P<int, int>") || !strings.HasSuffix(got, "…") {
		t.Errorf("got %.80s", got)
	}
}

func FuzzReadable(f *testing.F) {
	f.Add(doubling(5))
	f.Add("_Z1fIcENSt9enable_ifIXntsr1AIT_EE1vEvE4typeES1_")
	f.Add("_RNvNtCs1234_3app2io2go")
	f.Add("_ZN3app2go17h0123456789abcdefE")
	f.Fuzz(func(t *testing.T, name string) {
		if got := Demangle(name); len(got) > max(len(name), maxDemangled+len("…")) {
			t.Errorf("%d bytes became %d", len(name), len(got))
		}
	})
}
