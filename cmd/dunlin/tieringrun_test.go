package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTieringRunMovesWhatIsDueAndNamesAMissingFile(t *testing.T) {
	inFreshFolder(t)
	wantFailure(t, "serve --listen=127.0.0.1:0 --cold-class=glacier", "without a restore")
	wantFailure(t, "serve --listen=127.0.0.1:0 --cold-class=standard_ia", "needs --s3-endpoint")
	_, stop := serve(t)
	succeed(t, "", "send -u alice @bob old words")
	wantFailure(t, "tiering run -u alice", "admin role")
	if printed := succeed(t, "", "tiering run"); printed != "Nothing was due.\n" {
		t.Errorf("with nothing due it printed %q", printed)
	}
	succeed(t, "", "retention set --cold-after 0s --keep-at-least 0")
	wantFailure(t, "retention set --delete-after 0d", "at once or never")
	if printed := succeed(t, "", "tiering run"); !strings.HasPrefix(printed, "Moved 1 message (2 events) of 1 channel to cold files.\nWrote 1 file, ") {
		t.Errorf("it printed %q", printed)
	}
	if printed := succeed(t, "", "history -u bob @alice"); !strings.Contains(printed, "old words") {
		t.Errorf("history printed %q", printed)
	}

	stop()
	files, err := filepath.Glob(defaultData + "/objects/history/v1/workspace=default/year=*/*.parquet")
	if err != nil || len(files) != 1 {
		t.Fatalf("the files are %q, %v", files, err)
	}
	check(t, os.Remove(files[0]))
	serve(t)
	wantFailure(t, "history -u bob @alice", filepath.Base(files[0])+" is missing")
}
