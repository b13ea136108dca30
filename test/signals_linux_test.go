package test

import (
	"bufio"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/skink-profiler/skink/test/harness"
)

func TestSignalsThatTheCommandSurvivesCostNoProfile(t *testing.T) {
	program := harness.Program(t, "signalled")
	for name, tc := range map[string]struct{ env, mode string }{
		"to the group":         {"--", "group"},
		"to skink alone":       {"--", "leader"},
		"with a value":         {"--", "queued"},
		"blocked at the start": {"--block-signal", "leader"},
		"ignored at the start": {"--ignore-signal", "leader"},
	} {
		t.Run(name, func(t *testing.T) {
			want := harness.NewProgram(t, "env", tc.env, program, tc.mode).Exits(0).Stdout
			withEachSampler(t, func(t *testing.T, sampler string) {
				r := harness.NewProgram(t, "env", tc.env, harness.Skink(), "record", "-s", sampler, program, tc.mode).Recording(0)
				if r.Stdout != want {
					t.Errorf("the command counted\n%s\nand without skink\n%s", r.Stdout, want)
				}
				r.Stacks().WantTime("main;afterwards", 100)
			})
		})
	}
}

func TestSkinksOwnBrokenPipeHarmsNobody(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer writer.Close()
	// --keep-last makes skink write to stderr while the command runs.
	record := harness.NewRecord(t, "--keep-last", "1m", harness.Program(t, "work"), "200")
	record.Stderr = writer
	record.Recording(0).Stacks().WantTime("main;work", 200)
}

func TestSignalForTheCommandsParentDoesNotComeBack(t *testing.T) {
	t.Parallel()
	r := harness.Record(t, "sh", "-c", `trap 'echo ALRM' ALRM; trap 'exit 0' PWR; kill -ALRM $PPID; sh -c "kill -PWR $PPID"; while :; do sleep 0.05; done`)
	if strings.Contains(r.Stdout, "ALRM") {
		t.Error("the command got its own signal")
	}
}

func TestAttachedRecordingOutlastsOtherSignals(t *testing.T) {
	const firstRealTime = syscall.Signal(34)
	server := startServer(t, harness.NewProgram(t, harness.Program(t, "server"), "steps"))
	skink := attach(t, "-p", server.pid)
	for _, sig := range []syscall.Signal{syscall.SIGABRT, syscall.SIGSEGV, syscall.SIGSYS, firstRealTime} {
		if err := skink.Process.Signal(sig); err != nil {
			t.Fatal(err)
		}
	}
	server.step()
	_ = server.input.Close()
	skink.recording().Stacks().WantTime("main;steps;step_1", 200)
}

func TestControlZStopsSkinkAfterTheCommand(t *testing.T) {
	t.Parallel()
	// The command takes its time over the signal before it stops, as an editor does.
	const command = `trap 'sleep 0.2; echo tidied; trap - TSTP; kill -TSTP $$; echo continued; exit 5' TSTP; echo ready; while :; do :; done`
	withEachSampler(t, func(t *testing.T, sampler string) {
		shell := harness.NewProgram(t, "bash", "-mc",
			`"$0" record -s "$2" sh -c "sleep 0.1; $1"; echo suspended; fg >/dev/null; echo status $?`, harness.Skink(), command, sampler)
		terminal := shell.LaunchOnTerminal()
		lines := bufio.NewScanner(terminal)
		harness.AwaitLine(t, lines, "ready")
		_, _ = terminal.WriteString("\x1a")
		for _, text := range []string{"tidied", "suspended", "continued", "status 5"} {
			harness.AwaitLine(t, lines, text)
		}
		shell.Exits(0)
	})
}
