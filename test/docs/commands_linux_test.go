package docs

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/skink-profiler/skink/internal/cli"
	"github.com/skink-profiler/skink/test/testenv"
)

var update = flag.Bool("update", false, "write docs/reference/commands.md anew")

func TestCommandsPageIsCurrent(t *testing.T) {
	const name = "docs/reference/commands.md"
	want := commandsPage(cli.Root())
	if *update {
		if err := os.WriteFile(filepath.Join(testenv.Root(), name), []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if pages(t)[name] != want {
		t.Errorf("%s is stale; run: go test ./test/docs -update", name)
	}
}

var markup = strings.NewReplacer("|", `\|`, "*", `\*`, "_", `\_`, "<", `\<`)

func commandsPage(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Commands and flags\n\n<!-- Generated from the tree of commands by `go test ./test/docs -update`. Do not edit. -->\n\n" +
		"`skink COMMAND --help` prints the same text. The exit status is 0 for success, 1 for failure and 2 for wrong usage;\n" +
		"`record` exits with the status of the command that it ran, and `diff --fail-above` with 3 if it cannot tell.\n\n| Command | What it does |\n|---|---|\n")
	for _, cmd := range root.Commands() {
		fmt.Fprintf(&page, "| [`%s`](#%[1]s) | %s |\n", cmd.Name(), markup.Replace(cmd.Short))
	}
	for _, cmd := range root.Commands() {
		fmt.Fprintf(&page, "\n## %s\n\n```text\n%s\n```\n", cmd.Name(), cmd.UseLine())
		if cmd.Long != "" {
			fmt.Fprintf(&page, "\n%s\n", markup.Replace(cmd.Long))
		}
		if cmd.Example != "" {
			fmt.Fprintf(&page, "\n```sh\n%s\n```\n", regexp.MustCompile(`(?m)^  `).ReplaceAllString(cmd.Example, ""))
		}
		if cmd.HasAvailableFlags() {
			page.WriteString("\n| Flag | Meaning | Default |\n|---|---|---|\n")
			cmd.Flags().VisitAll(func(f *pflag.Flag) { page.WriteString(flagRow(f)) })
		}
	}
	return page.String()
}

func flagRow(f *pflag.Flag) string {
	if f.Hidden {
		return ""
	}
	value, usage := pflag.UnquoteUsage(f)
	name, preset := strings.TrimSpace("--"+f.Name+" "+value), ""
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + "`, `" + name
	}
	if !slices.Contains([]string{"", "0", "0s", "0%", "false", "[]"}, f.DefValue) {
		preset = "`" + f.DefValue + "` "
	}
	return fmt.Sprintf("| `%s` | %s | %s|\n", name, markup.Replace(usage), preset)
}

// parse checks the command, flags and number of arguments of the call of skink in a line of shell, and reports
// whether there is one. It never runs the command.
func parse(t *testing.T, where, line string) bool {
	t.Helper()
	line = regexp.MustCompile(`\$\([^)]*\)`).ReplaceAllString(line, "4242") // such as $(pidof server)
	line, _, _ = strings.Cut(line, "; ")
	words := regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`).FindAllString(line, -1)
	start := slices.IndexFunc(words, func(word string) bool { return word == "skink" || word == "./skink" })
	if start < 0 || start > 0 && !regexp.MustCompile(`^(\$|\||&&|sudo|\w+=.*)$`).MatchString(words[start-1]) {
		return false
	}
	var args []string
	for _, word := range words[start+1:] {
		if slices.Contains([]string{"|", "||", "&", "&&", ">", "#"}, word) {
			break
		}
		args = append(args, strings.Trim(word, `"'`))
	}
	root := cli.Root()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	cmd, args, err := root.Find(args)
	if err == nil {
		err = errors.Join(cmd.ParseFlags(args), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
	}
	if err != nil {
		t.Errorf("%s: %s: %v", where, strings.TrimSpace(line), err)
	}
	return true
}

func TestCommandsInThePagesAreAccepted(t *testing.T) {
	calls := 0
	for name, page := range pages(t) {
		for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
			for line := range strings.Lines(block[2]) {
				if (block[1] == "sh" || block[1] == "console" && strings.HasPrefix(line, "$ ")) && parse(t, name, line) {
					calls++
				}
			}
		}
	}
	if calls == 0 {
		t.Error("the pages show no command")
	}
}

// TestCommandsOfTheRelease, among the end-to-end tests, runs the others.
func TestCommandsOfTheReleaseThatCannotRunAreAccepted(t *testing.T) {
	const name = "test/testdata/commands/commands.txt"
	for line := range strings.Lines(files(t, name)[name]) {
		if line, ok := strings.CutPrefix(line, "? "); ok && !parse(t, name, line) {
			t.Errorf("%s does not call skink", line)
		}
	}
}

func TestFlagsOfTheReleaseRemain(t *testing.T) {
	const name = "test/testdata/commands/flags.txt"
	for _, row := range regexp.MustCompile(`(?m)^(\S+) (\S+) (\S) (value|switch)$`).FindAllStringSubmatch(files(t, name)[name], -1) {
		cmd, _, err := cli.Root().Find(row[1:2])
		if err != nil {
			t.Fatal(err)
		}
		f := cmd.Flags().Lookup(row[2])
		if f == nil || row[3] != "-" && f.Shorthand != row[3] || (f.NoOptDefVal == "") != (row[4] == "value") {
			t.Errorf("%s: the flag is now %+v", row[0], f)
		}
	}
}
