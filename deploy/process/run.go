package process

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// Run runs a tool to its end. If it fails, the error ends with the tool's last words.
func Run(cmd *exec.Cmd) error {
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("run %s: %w\n%s", filepath.Base(cmd.Path), err, tail(string(output)))
	}
	return nil
}
