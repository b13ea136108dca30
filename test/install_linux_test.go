package test

import (
	"bytes"
	"debug/elf"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
	"github.com/skink-profiler/skink/test/testenv"
)

// inShell runs a script with the tests' own environment, and so with Go's caches. It returns stdout.
func inShell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	c := harness.NewProgram(t, "bash", append([]string{"-euc", script, "bash"}, args...)...)
	c.Dir, c.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C.UTF-8")
	return strings.TrimSpace(c.Exits(0).Stdout)
}

func TestInstallsOutliveTheirClones(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"git", "make", "dpkg", "man"} {
		testenv.Tool(t, tool)
	}
	dir := testenv.TempDir(t)
	// The origin holds the files as they are now, committed or not.
	commit := inShell(t, dir, `
		git init -q --bare origin.git
		export GIT_DIR=$PWD/origin.git GIT_WORK_TREE=$1
		git add -A
		git -c user.name=test -c user.email= commit -qm test
		git rev-parse --short=12 HEAD`, testenv.Root())
	const clone, dist = `git clone -q "file://$PWD/origin.git" "$1"; cd "$1"; `, `make -s dist TARGETS=linux/$2 >/dev/null; `
	program := harness.Program(t, "split")

	t.Run("go install", func(t *testing.T) {
		t.Parallel()
		// Without -trimpath, a clone in a new folder would be compiled from scratch.
		inShell(t, dir, clone+`touch untracked; GOBIN=$2 CGO_ENABLED=0 GOFLAGS=-trimpath go install ./cmd/skink; rm -rf "$PWD"`,
			"for-go", filepath.Join(dir, "bin"))
		useInstalled(t, filepath.Join(dir, "bin", "skink"), commit+"+dirty", program)
	})

	t.Run("package", func(t *testing.T) {
		t.Parallel()
		inShell(t, dir, clone+dist+`mv dist ..; rm -rf "$PWD"`, "for-dpkg", runtime.GOARCH)
		const dpkg = `dpkg --root="$PWD/root" --log=/dev/null --force-not-root --force-bad-path --force-script-chrootless --path-include='*' `
		inShell(t, dir, `(cd dist && sha256sum --strict -c SHA256SUMS)
			mkdir -p root/var/lib/dpkg/{info,updates}; touch root/var/lib/dpkg/status; `+dpkg+`--install dist/*.deb`)
		if changed := inShell(t, dir, dpkg+"--verify skink"); changed != "" {
			t.Errorf("dpkg finds files unlike their checksums:\n%s", changed)
		}
		usr := filepath.Join(dir, "root", "usr")
		useInstalled(t, filepath.Join(usr, "bin", "skink"), commit, program)
		checkPackagedFiles(t, usr)
		checkManPages(t, usr)
		checkBashCompletion(t, usr)
		if left := inShell(t, dir, dpkg+`--purge skink >/dev/null; find root ! -type d ! -path 'root/var/*'`); left != "" {
			t.Errorf("left after the purge:\n%s", left)
		}

		again := inShell(t, dir, "umask 077; export TZ=XST-9; "+clone+dist+"cat dist/SHA256SUMS", "elsewhere", runtime.GOARCH)
		if first := inShell(t, dir, "cat dist/SHA256SUMS"); again != first {
			t.Errorf("a second build differs:\n%s\n\n%s", first, again)
		}
	})
}

// useInstalled records and views as an ordinary user.
func useInstalled(t *testing.T, skink, commit, program string) {
	version := harness.NewProgram(t, skink, "--version").Exits(0).Stdout
	if !strings.HasPrefix(version, "skink version "+commit+" (") || !strings.HasSuffix(version, " linux/"+runtime.GOARCH+"\n") {
		t.Errorf("--version prints %q for the commit %s", version, commit)
	}
	record := harness.NewProgram(t, skink, "record", "-s", program)
	record.Unprivileged().Exits(0)

	view := harness.NewProgram(t, skink, "view", "-n", filepath.Join(record.Dir, "profile.json.gz"))
	address := view.Unprivileged().LaunchUntil("http://")
	defer stopViewer(t, view)
	var tree struct{ Total float64 }
	if getFromViewer(t, address+"api/tree?q=small", "", &tree); tree.Total == 0 {
		t.Error("the viewer shows no time in small")
	}
	response, err := http.Get(address)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	page, _ := io.ReadAll(response.Body)
	script := regexp.MustCompile(`<script[^>]* src="([^"]+)"`).FindSubmatch(page)
	if script == nil {
		t.Fatalf("the page loads no script:\n%s", page)
	}
	if status, _ := getFromViewer(t, address+string(script[1]), "", nil); status != http.StatusOK {
		t.Errorf("%s: status %d", script[1], status)
	}
}

func checkPackagedFiles(t *testing.T, usr string) {
	skink := filepath.Join(usr, "bin", "skink")
	binary, err := elf.Open(skink)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = binary.Close() }()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}
	inShell(t, usr, `echo '#include <skink.h>' | gcc -fsyntax-only -I include -x c -
		test -s lib/systemd/system/skink.service -a ! -e ../etc/systemd
		test -s share/zsh/vendor-completions/_skink -a -s share/fish/vendor_completions.d/skink.fish`)
	inShell(t, usr, `diff -r "$1/docs" share/doc/skink/docs >&2`, testenv.Root())

	copyright := harness.ReadFile(t, filepath.Join(usr, "share", "doc", "skink", "copyright"))
	modules := regexp.MustCompile(`\tdep\t(\S+)\t(\S+)`).FindAllStringSubmatch(testenv.Output(t, "go", "version", "-m", skink), -1)
	for _, module := range modules {
		if !bytes.Contains(copyright, []byte("\n"+module[1]+" "+module[2]+": ")) {
			t.Errorf("the copyright file lacks %s", module[1])
		}
	}
	if len(modules) == 0 || !bytes.Contains(copyright, []byte("\nGo: LICENSE\n")) {
		t.Errorf("the binary names %d modules, or Go's own licence is missing", len(modules))
	}
}

// checkManPages holds what man shows against --help.
func checkManPages(t *testing.T, usr string) {
	page := harness.NewProgram(t, "sh", "-c", `MANWIDTH=200 exec man --warnings -l "$0"/share/man/man1/*`, usr).Exits(0)
	if page.Stderr != "" {
		t.Errorf("man warns:\n%s", page.Stderr)
	}
	for _, command := range []string{"record", "report", "doctor"} {
		flags := regexp.MustCompile(`(?m)^ +((?:-\w, )?--[a-z-]+(?: [A-Z=]+)?) `).FindAllStringSubmatch(harness.Output(t, command, "--help"), -1)
		for _, flag := range flags {
			if !strings.Contains(page.Stdout, flag[1]) {
				t.Errorf("the man pages lack %s %s", command, flag[1])
			}
		}
		if len(flags) == 0 || !strings.Contains(page.Stdout, "skink-"+command+" - ") {
			t.Errorf("%s has no flags or no man page", command)
		}
	}
}

func checkBashCompletion(t *testing.T, usr string) {
	const library = "/usr/share/bash-completion/bash_completion"
	if _, err := os.Stat(library); err != nil {
		t.Run("completion", func(t *testing.T) { testenv.Missing(t, "bash-completion is not installed") })
		return
	}
	for line, want := range map[string]string{
		"skink do":                    "doctor",
		"skink record --sampler p":    "perf ptrace",
		"skink record --event branch": "branch-misses branches",
		"skink record skin":           "skink",
		"skink report --format t":     "top tree",
		"skink report r":              "run.json.gz runs",
		"skink view --symbol-dir r":   "runs",
		"skink record --rate r":       "",
	} {
		dir := t.TempDir()
		got := inShell(t, dir, `set +eu; mkdir runs; touch run.json.gz run.c
			PATH=$2/bin:$PATH; . "$1"; . "$2/share/bash-completion/completions/skink"
			COMP_LINE=$3 COMP_POINT=${#3} COMP_WORDS=($3); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
			compopt() { :; }
			__start_skink; echo $(printf '%s\n' "${COMPREPLY[@]%% *}" | sort -u)`, library, usr, line)
		if got != want {
			t.Errorf("%q completes to %q; want %q", line, got, want)
		}
	}
}
