//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAllThatAServerKeepsInASharedFolderIsPrivate(t *testing.T) {
	inFreshFolder(t)
	check(t, os.WriteFile("notes.txt", []byte("not the server's"), 0o600))
	check(t, os.Chmod(".", 0o755))
	t.Setenv("DUNLIN_DATA", ".")
	wantPrivate := func() {
		t.Helper()
		names, err := filepath.Glob("*")
		check(t, err)
		for _, name := range names {
			if info, err := os.Stat(name); err != nil || info.Mode()&0o077 != 0 {
				t.Errorf("%s is %v, %v", name, info.Mode(), err)
			}
			if name != "notes.txt" {
				check(t, os.Chmod(name, 0o755))
			}
		}
	}
	_, stop := serve(t)
	succeed(t, "", "send -u alice @bob hello --file notes.txt")
	stop()
	wantPrivate()

	_, stop = serve(t)
	if log := stop(); !strings.Contains(log, "other users had access") {
		t.Errorf("no warning in %s", log)
	}
	wantPrivate()
}
