package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSendAttachesFiles(t *testing.T) {
	inFreshFolder(t)
	t.Setenv("DUNLIN_MAX_FILE_SIZE", "1KB")
	serve(t)
	check(t, os.WriteFile("план,1.txt", []byte("the plan"), 0o600))
	check(t, os.WriteFile("large", make([]byte, 1001), 0o600))
	wantFailure(t, "send -u alice @bob -f large", "over the limit of 1000 bytes")
	succeed(t, "not read", "send -u alice @bob --file план,1.txt")
	if printed := succeed(t, "", "history -u bob @alice --json"); !strings.Contains(printed, "план,1.txt") || strings.Contains(printed, "not read") {
		t.Errorf("history printed %s", printed)
	}
	if stored, err := filepath.Glob(defaultData + "/objects/files/*/*/*"); err != nil || len(stored) != 1 {
		t.Errorf("the data folder holds %v, %v", stored, err)
	}
}
