//go:build !unix

package datadir

// MakePrivate changes nothing here: a folder has the access list of its parent.
func (d Dir) MakePrivate() (changed []string, _ error) { return nil, nil }

func (d Dir) checkNotPlanted(string) error { return nil }
