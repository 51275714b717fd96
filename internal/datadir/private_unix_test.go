//go:build unix

package datadir

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"
)

func TestALooseFolderIsMadePrivateButASharedOneKeepsItsMode(t *testing.T) {
	for _, tt := range []struct {
		name, beside          string
		folder                fs.FileMode
		wantFolder, wantStore fs.FileMode
	}{
		{"ours alone", lostAndFound, 0o755, 0o700, 0o755},
		{"among other things", "photos", 0o755, 0o755, 0o700},
		{"everyone's", lostAndFound, 0o777 | fs.ModeSticky, 0o777, 0o700},
		{"private already", "photos", 0o700, 0o700, 0o755},
	} {
		t.Run(tt.name, func(t *testing.T) {
			d := Dir(t.TempDir())
			for path, mode := range map[string]fs.FileMode{string(d): tt.folder, d.Store(): 0o755, d.path(tt.beside): 0o755} {
				if os.MkdirAll(path, mode) != nil || os.Chmod(path, mode) != nil {
					t.Fatal("cannot make", path)
				}
			}
			if _, err := d.MakePrivate(); err != nil {
				t.Fatal(err)
			}
			for path, want := range map[string]fs.FileMode{string(d): tt.wantFolder, d.Store(): tt.wantStore, d.path(tt.beside): 0o755} {
				if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
					t.Errorf("%s is %v, %v; want %v", path, info.Mode(), err, want)
				}
			}
			if changed, err := d.MakePrivate(); err != nil || len(changed) > 0 {
				t.Errorf("a second start changed %q, %v", changed, err)
			}
		})
	}
}

// ownedFile has only an owner and a mode.
type ownedFile struct {
	fs.FileInfo
	uid  uint32
	mode fs.FileMode
}

func (f ownedFile) Mode() fs.FileMode { return f.mode }
func (f ownedFile) Sys() any          { return &syscall.Stat_t{Uid: f.uid} }

func TestAThirdUsersEntryIsRefusedWhereOthersCanWrite(t *testing.T) {
	owners, stranger := uint32(os.Geteuid()+1), uint32(os.Geteuid()+2)
	for _, tt := range []struct {
		folder  ownedFile
		entry   uint32
		planted bool
	}{
		{ownedFile{uid: owners, mode: 0o777}, stranger, true},
		{ownedFile{uid: owners, mode: 0o770}, stranger, true},
		{ownedFile{uid: owners, mode: 0o755}, stranger, false},
		{ownedFile{uid: owners, mode: 0o777}, owners, false},
		{ownedFile{uid: owners, mode: 0o777}, uint32(os.Geteuid()), false},
	} {
		if got := mayBePlanted(tt.folder, ownedFile{uid: tt.entry}); got != tt.planted {
			t.Errorf("user %d's entry in user %d's folder of mode %v: planted is %v", tt.entry, tt.folder.uid, tt.folder.mode, got)
		}
	}
}

func TestASecretThatAThirdUserPutsInPlaceLaterIsRefused(t *testing.T) {
	d := Dir(t.TempDir())
	if err := errors.Join(os.Chmod(string(d), 0o777|fs.ModeSticky), d.EnsureSecret(), d.write(previousSecretFile, []byte("old"))); err != nil {
		t.Fatal(err)
	}
	for name, read := range map[string]func() ([]byte, error){secretFile: d.CurrentSecret, previousSecretFile: d.PreviousSecret} {
		if secret, err := read(); err != nil || len(secret) == 0 {
			t.Fatalf("our own %s: %v", name, err)
		}
		if err := os.Chown(d.path(name), os.Geteuid()+1, -1); err != nil {
			t.Skip("only root can give a file to another user:", err)
		}
		if secret, err := read(); err == nil || secret != nil {
			t.Errorf("a third user's %s was read", name)
		}
	}
}
