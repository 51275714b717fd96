package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
)

const stacksTimeout = 5 * time.Second

// opsPorts has the address of each node's profiles, by its name.
type opsPorts map[string]string

func openOpsPorts(plan *launcher.Options) opsPorts {
	ports, configure := opsPorts{}, plan.Configure
	plan.Configure = func(node *launcher.Node) {
		configure(node)
		if free, err := process.FreePorts(1, process.Loopback); err == nil { // the run can do without
			ports[node.Name] = process.Address(process.Loopback, free[0])
			node.Flags = append(node.Flags, "--ops-listen", ports[node.Name])
		}
	}
	return ports
}

// saveStacks shows where each node that answers is stuck.
func (o opsPorts) saveStacks(dir string, at time.Duration) (errs error) {
	client := http.Client{Timeout: stacksTimeout}
	for name, address := range o {
		response, err := client.Get("http://" + address + "/debug/pprof/goroutine?debug=1")
		if err == nil {
			stacks, readErr := io.ReadAll(response.Body)
			path := filepath.Join(dir, fmt.Sprintf("%s-%.0fs.stacks", name, at.Seconds()))
			err = errors.Join(readErr, response.Body.Close(), os.WriteFile(path, stacks, 0o600))
		}
		errs = errors.Join(errs, err)
	}
	return errs
}
