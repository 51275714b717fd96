package services

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// Promtool returns the path of Prometheus's checker of rules, which conda-forge does not
// build. Debian's package is unpacked, since installing it would start a server.
func Promtool(ctx context.Context, o Options) (string, error) {
	if program, err := exec.LookPath("promtool"); err == nil {
		return program, nil
	}
	dir, err := o.cached(ctx, "promtool", func(dir string) error {
		if _, err := exec.LookPath("apt-get"); err != nil {
			return errors.New("missing promtool: put it on the PATH (brew install prometheus)")
		}
		o.Say("Fetching promtool from Debian into %s; this happens once.", dir)
		// With lists of its own, apt needs no root.
		lists := filepath.Join(dir, "lists")
		if err := os.MkdirAll(filepath.Join(lists, "partial"), 0o755); err != nil {
			return err
		}
		defer os.RemoveAll(lists)
		apt := func(args ...string) error {
			command := exec.CommandContext(ctx, "apt-get", append([]string{"-qq", "-o", "Dir::State::Lists=" + lists, "-o", "Dir::Cache=" + lists}, args...)...)
			command.Dir = lists
			return process.Run(command)
		}
		err := apt("update")
		if err == nil && apt("download", "promtool") != nil {
			err = apt("download", "prometheus") // which has it before Debian 13
		}
		packages, _ := filepath.Glob(filepath.Join(lists, "*.deb"))
		if err != nil || len(packages) != 1 {
			return errors.Join(errors.New("apt gave no package with promtool"), err)
		}
		return process.Run(exec.CommandContext(ctx, "dpkg-deb", "--extract", packages[0], dir))
	})
	return filepath.Join(dir, "usr", "bin", "promtool"), err
}
