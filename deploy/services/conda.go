package services

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// condaPackage is a server that conda-forge builds.
type condaPackage struct {
	// title is what people call it, and folder its place in the cache.
	title, folder string
	// spec names the package, and perhaps its version.
	spec string
	// otherwise says how to get it without micromamba.
	otherwise string
}

// fetchConda returns the folder in which the package is installed.
func (o Options) fetchConda(ctx context.Context, p condaPackage) (string, error) {
	return o.cached(ctx, p.folder, func(dir string) error {
		if _, err := exec.LookPath("micromamba"); err != nil {
			return fmt.Errorf("missing %s: install micromamba, which fetches it from conda-forge, or %s", p.title, p.otherwise)
		}
		o.Say("Fetching %s from conda-forge into %s; this happens once.", p.title, dir)
		return process.Run(exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", dir, "--channel", "conda-forge", p.spec))
	})
}
