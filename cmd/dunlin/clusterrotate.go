package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/dunlin-im/dunlin/internal/pki"
)

type clusterRotateCommand struct {
	Dir  string   `arg:"" help:"The folder from \"dunlin cluster init\"."`
	Step pki.Step `arg:"" enum:"add,use,retire" help:"add, then use, then retire."`
}

func (c *clusterRotateCommand) Help() string {
	return "After each step, copy every node its folder, and wait until it has loaded it. Nodes need no restart."
}

func (c *clusterRotateCommand) Run(_ context.Context, streams console) error {
	rotated, err := pki.Rotate(c.Dir, c.Step)
	if err != nil {
		return err
	}
	fmt.Fprintln(streams.out, "Copy each node its own folder:")
	for _, node := range rotated.Nodes {
		fmt.Fprintln(streams.out, " ", filepath.Join(c.Dir, node.Name))
	}
	fmt.Fprintf(streams.out, "Within seconds each logs \"loaded new credentials\", with authorities=%d and issuer=%s.\n", rotated.Authorities, rotated.Issuer)
	switch c.Step {
	case pki.StepAdd:
		fmt.Fprintf(streams.out, "Once all have, take the step %q.\n", pki.StepUse)
	case pki.StepUse:
		fmt.Fprintf(streams.out, "Once all have, take the step %q.\n", pki.StepRetire)
	case pki.StepRetire:
		fmt.Fprintln(streams.out, "Once all have, the old credentials are good for nothing.")
	}
	return nil
}
