package pki

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/dunlin-im/dunlin/internal/secretfile"
	"github.com/dunlin-im/dunlin/protocol"
)

// A name is one DNS label, so it is safe in a certificate and as a folder.
var namePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

func (n Node) validate() error {
	if !namePattern.MatchString(n.Name) {
		return fmt.Errorf("node name %q must be 1 to 63 lower-case letters, digits and inner hyphens", n.Name)
	}
	if n.Role != protocol.NodeEdge && n.Role != protocol.NodeCore && n.Role != protocol.NodeTiering {
		return fmt.Errorf("node %s must be an edge, a core or a tiering node, not %q", n.Name, n.Role)
	}
	return nil
}

// Init makes a cluster's authority and gossip key in dir, unless they are there,
// and a folder dir/<name> for each node that has none. It overwrites nothing. A
// node's folder holds all that the node needs, and no other secret.
func Init(dir string, nodes []Node) error {
	for _, node := range nodes {
		if err := node.validate(); err != nil {
			return err
		}
	}
	ca, err := ensureRing(dir)
	if err != nil {
		return fmt.Errorf("prepare the cluster's authority in %s: %w", dir, err)
	}
	for _, node := range nodes {
		if err := ca.ensureNode(filepath.Join(dir, node.Name), node); err != nil {
			return fmt.Errorf("make credentials for %s: %w", node.Name, err)
		}
	}
	return nil
}

// ensureRing makes an authority only if none of its files exists: a second authority
// beside the remains of the first would split the cluster.
func ensureRing(dir string) (ring, error) {
	if !slices.ContainsFunc(authorityFiles(), func(name string) bool { return exists(filepath.Join(dir, name)) }) {
		content, err := createAuthority()
		if err = errors.Join(err, os.MkdirAll(dir, 0o700)); err == nil {
			err = content.write(dir)
		}
		if err != nil {
			return nil, err
		}
	}
	return openRing(dir)
}

func (r ring) ensureNode(dir string, node Node) error {
	if !exists(dir) {
		return createFolder(dir, func() (files, error) { return r.nodeFiles(node) })
	}
	present, err := loadMaterial(dir)
	switch {
	case err != nil:
		return fmt.Errorf("load them from %s: %w", dir, err)
	case present.node != node:
		return fmt.Errorf("%s already holds those of the %s %s", dir, present.node.Role, present.node.Name)
	case !r.has(present.issuer):
		return fmt.Errorf("%s belongs to another cluster", dir)
	}
	return nil
}

// createFolder makes a folder appear whole or not at all.
func createFolder(dir string, create func() (files, error)) error {
	content, err := create()
	if err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(dir), ".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := content.write(staging); err != nil {
		return err
	}
	return os.Rename(staging, dir)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (f files) write(dir string) error {
	for name, content := range f {
		if err := secretfile.Write(filepath.Join(dir, name), content); err != nil {
			return err
		}
	}
	return nil
}
