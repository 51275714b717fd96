package process

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const tailLines = 25

// LogPath returns the file that holds the output of all the process's runs.
func (p *Process) LogPath() string { return filepath.Join(p.Command.Dir, p.Name+".log") }

// Output returns what the process has written since it was last started.
func (p *Process) Output() string {
	log, err := os.ReadFile(p.LogPath())
	if err != nil || int64(len(log)) < p.logStart {
		return ""
	}
	return string(log[p.logStart:])
}

// LogTail returns the last lines of Output.
func (p *Process) LogTail() string { return tail(p.Output()) }

// AwaitOutput returns once the process has written text.
func (p *Process) AwaitOutput(ctx context.Context, text string) error {
	return p.Await(ctx, func() error {
		if !strings.Contains(p.Output(), text) {
			return fmt.Errorf("it has not logged %q", text)
		}
		return nil
	})
}

func tail(output string) string {
	lines := strings.Split(strings.TrimRight(output, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
