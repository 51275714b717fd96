package pki

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Step is one of the three that replace a cluster's authority, node certificates and gossip key.
// A node that has taken a step works with those that have only taken the one before.
type Step string

// The steps, in order.
const (
	// StepAdd makes a new authority and gossip key, which nodes accept and do not yet use.
	StepAdd Step = "add"
	// StepUse gives each node a certificate from the new authority, and has it encrypt with the new key.
	StepUse Step = "use"
	// StepRetire withdraws the old authority and key.
	StepRetire Step = "retire"
)

const (
	// nextFolder holds the new authority during a rotation. No node's name has a dot.
	nextFolder = "next.authority"
	// inUseFile is in that folder from [StepUse] on.
	inUseFile = "in-use"
)

// Rotated says what a step has left in each node's folder.
type Rotated struct {
	Nodes []Node
	// Authorities counts those that are trusted, and Issuer is the fingerprint of the one in use.
	Authorities int
	Issuer      string
}

// Rotate takes a step in a folder that [Init] made, and in each node's folder there. A step that
// was cut short is finished by taking it again.
func Rotate(dir string, step Step) (Rotated, error) {
	nodes, err := nodesIn(dir)
	if err != nil {
		return Rotated{}, err
	}
	next := filepath.Join(dir, nextFolder)
	added, inUse := exists(next), exists(filepath.Join(next, inUseFile))
	switch {
	case step == StepAdd && !added:
		err = createFolder(next, createAuthority)
	case step == StepUse && added && !inUse:
		err = files{inUseFile: nil}.write(next)
	case step == StepRetire && inUse:
		err = retire(dir, nodes)
	case step == StepAdd && inUse:
		err = fmt.Errorf("a rotation is under way, and its next step is %q", StepRetire)
	case step != StepAdd && !added:
		err = fmt.Errorf("no rotation is under way: begin one with %q", StepAdd)
	case step == StepRetire:
		err = fmt.Errorf("the new authority is not in use yet: the next step is %q", StepUse)
	}
	if err != nil {
		return Rotated{}, err
	}
	ring, err := openRing(dir)
	if err != nil {
		return Rotated{}, err
	}
	return Rotated{nodes, len(ring), fingerprint(ring[0].pair.Leaf)}, ring.furnishAll(dir, nodes)
}

// retire changes the nodes first and removes the next authority's folder last, so that it can be repeated.
func retire(dir string, nodes []Node) error {
	folder := filepath.Join(dir, nextFolder)
	next, err := loadAuthority(folder)
	if err != nil {
		return err
	}
	if err := (ring{next}).furnishAll(dir, nodes); err != nil {
		return err
	}
	if err := next.files.write(dir); err != nil {
		return err
	}
	gone, err := os.MkdirTemp(dir, ".old-")
	if err != nil {
		return err
	}
	return errors.Join(os.Rename(folder, filepath.Join(gone, nextFolder)), os.RemoveAll(gone))
}

// nodesIn reads only each node's certificate, since a step that was cut short may have left it
// beside another key, and one that has expired is to be replaced too.
func nodesIn(dir string) (nodes []Node, _ error) {
	if !exists(filepath.Join(dir, caKeyFile)) {
		return nil, fmt.Errorf(`%s has no %s: give the folder that "dunlin cluster init" made`, dir, caKeyFile)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		folder := filepath.Join(dir, entry.Name())
		if !namePattern.MatchString(entry.Name()) || !entry.IsDir() {
			continue
		}
		node, err := nodeIn(folder)
		if err == nil && node.Name != entry.Name() {
			err = fmt.Errorf("it is that of %s", node.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("read the certificate in %s: %w", folder, err)
		}
		nodes = append(nodes, node)
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf(`%s has no node's folder: name the nodes to "dunlin cluster init" again`, dir)
	}
	return nodes, nil
}
