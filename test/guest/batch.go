package guest

import "testing"

// Batch gathers the files, commands and checks of several features, so that they share one boot.
type Batch struct {
	Machine
	Files map[string]string // as for Run

	names    []string
	commands []Command
	checks   []func(*testing.T, Result)
}

// Add appends a command, whose check becomes a subtest.
func (b *Batch) Add(name string, c Command, check func(*testing.T, Result)) {
	b.names, b.commands, b.checks = append(b.names, name), append(b.commands, c), append(b.checks, check)
}

// Boot runs the commands, and then the checks.
func (b *Batch) Boot(t *testing.T) {
	t.Helper()
	for i, result := range b.Run(t, b.Files, b.commands...) {
		t.Run(b.names[i], func(t *testing.T) { b.checks[i](t, result) })
	}
}
