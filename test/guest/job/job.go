// Package job is what a test and its guest's init say to each other.
package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// ListPath is where a guest finds its commands, as JSON.
const ListPath = "/commands.json"

// marker starts the console's line that holds the results.
const marker = "guest results: "

// Command is a program to run. It starts in a new folder that it may write.
type Command struct {
	Args       []string
	Env        []string
	Nobody     bool              // run as that user, and not as root
	Sysctls    map[string]string // set first, by dotted name; they stay set
	Background bool              // only start it; later commands write its PID as $!
	Fetch      []string          // files to bring back, if it leaves them
}

// Result is what came of a Command.
type Result struct {
	Status         int // -1 if it did not start or was killed; Stderr then says why
	Stdout, Stderr string
	Files          map[string][]byte
}

// WriteResults prints the results to the console.
func WriteResults(console io.Writer, results []Result) error {
	fmt.Fprint(console, "\n"+marker)
	return json.NewEncoder(console).Encode(results)
}

// ReadResults finds the results among all that the console showed.
func ReadResults(console []byte) (results []Result, err error) {
	_, text, found := bytes.Cut(console, []byte(marker))
	if !found {
		return nil, errors.New("it printed no results")
	}
	err = json.NewDecoder(bytes.NewReader(text)).Decode(&results)
	return results, err
}
