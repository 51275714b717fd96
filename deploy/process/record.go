package process

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

const recordSuffix = ".pid"

type record struct {
	Identity
	Leftovers []string `json:"leftovers,omitzero"`
}

// record is written at each start, so that even the servers of a launcher that was
// killed half way can be found.
func (p *Process) record() error {
	identity, err := json.Marshal(record{p.Identity, p.Command.Leftovers})
	if err != nil {
		return err
	}
	path := filepath.Join(p.Command.Dir, p.Name+recordSuffix)
	if err := os.WriteFile(path+".new", identity, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Running returns the live processes whose [Command.Dir] was dir, whoever started them.
// They can be stopped, but not started again.
func Running(dir string) ([]*Process, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var running []*Process
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != recordSuffix {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		identity, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		// A loss of power can empty a record, and it ended the process too.
		if len(identity) == 0 {
			continue
		}
		var recorded record
		if err := json.Unmarshal(identity, &recorded); err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		p := &Process{Identity: recorded.Identity, Command: Command{Dir: dir, Leftovers: recorded.Leftovers}}
		if p.Alive() {
			running = append(running, p)
		}
	}
	return running, nil
}
