package srcsrv

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func stream(variables string) string {
	return strings.ReplaceAll("\ufeff"+`SRCSRV: ini ------------------------------------------------
VERSION=2
SRCSRV: variables ------------------------------------------
`+variables+`
SRCSRV: source files ---------------------------------------
C:\src\other.cpp*NONE*other.cpp*1
c:\Src\My Lib\a.cpp*MAIN*lib/100%var1%.cpp*4f2e
SRCSRV: end ------------------------------------------------
`, "\n", "\r\n")
}

const listed = `C:\src\my lib/a.cpp`

func TestURL(t *testing.T) {
	t.Setenv("SECRET", "leaked")
	bomb := "SRCSRVTRG=http://h/%v0%\nv30=x"
	for i := range 30 {
		bomb += fmt.Sprintf("\nv%d=%%v%d%%%%v%[2]d%%", i, i+1)
	}
	for variables, want := range map[string]string{
		"Root = https://h/raw\nMAIN=%ROOT%/%var4%/%Var3%\nSRCSRVTRG=%fnvar%(%var2%)": "https://h/raw/4f2e/lib/100%var1%.cpp",
		"SRCSRVTRG=http://h/%fnfile%(%fnbksl%(x/(y)/z))/%fnfile%(%var1%)%var9%":      "http://h/z/a.cpp",
		"SRCSRVTRG=http://h/My%20Project%20X/%var4%?a=b%%":                           "http://h/My%20Project%20X/4f2e?a=b%",
		"SRCSRVTRG=http://h/%SECRET%":                                                "http://h/%SECRET%",
		"SRCSRVTRG=%targ%\\%var4%\nSRCSRVCMD=cmd /c get %var3%":                      ErrNeedsCommand.Error(),
		"SRCSRVTRG=file:///src/%var4%":                                               `the PDB places it at "file:///src/4f2e", which is no http or https URL`,
		"SRCSRVTRG=http://h/%srcsrvtrg%":                                             errTooInvolved.Error(),
		bomb:                                                                         errTooInvolved.Error(),
	} {
		got, err := URL(stream(variables), listed)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%.80q gives %q, not %q", variables, got, want)
		}
	}
	if got, err := URL(stream("SRCSRVTRG=http://h/"), `C:\src\a.cpp`); !errors.Is(err, ErrNotListed) {
		t.Errorf("a file that is not listed is at %q: %v", got, err)
	}
}

const link = `{"documents": {"C:\\src\\*": "https://h/all/*", "C:\\src\\lib\\*": "https://h/items?path=/*&v=1",
	"C:\\src\\lib\\one.h": "https://h/one", "D:\\*": "ftp://h/*"}}`

func TestLinkedURL(t *testing.T) {
	for path, want := range map[string]string{
		`c:\SRC\sub dir\a#+.cpp`: "https://h/all/sub%20dir/a%23%2B.cpp",
		`C:\src\lib\a&b.cpp`:     "https://h/items?path=/a%26b.cpp&v=1",
		`C:\src\lib\one.h`:       "https://h/one",
		`C:\sr`:                  "",
		`D:\a.cpp`:               "",
	} {
		if got, err := LinkedURL(link, path); got != want || (err == nil) != (want != "") {
			t.Errorf("%s is at %q, not %q: %v", path, got, want, err)
		}
	}
}

func FuzzStreams(f *testing.F) {
	f.Add(stream("A=%fnfile%(%var1%)\nSRCSRVTRG=http://h/%fnvar%(a)"), listed)
	f.Add(link, listed)
	f.Fuzz(func(t *testing.T, stream, path string) {
		for _, lookUp := range []func(string, string) (string, error){URL, LinkedURL} {
			if address, err := lookUp(stream, path); err == nil && (!isHTTP(address) || len(address) > maxWork+len(stream)+3*len(path)) {
				t.Errorf("the file is at %.100q", address)
			}
		}
	})
}
