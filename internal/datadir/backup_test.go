package datadir

import (
	"path/filepath"
	"testing"
)

func TestARestoreWritesKeysNowhereElse(t *testing.T) {
	parent := t.TempDir()
	for _, name := range []string{"../outside", "acme/../../outside", filepath.Join(parent, "outside"), noticeFile, "store/LOCK"} {
		if err := Dir(filepath.Join(parent, "data")).PutKeys(map[string][]byte{name: nil}); err == nil {
			t.Errorf("%s was taken for a key", name)
		}
	}
	if written, err := Contents(parent); err != nil || len(written) > 0 {
		t.Errorf("%q were written: %v", written, err)
	}
}
