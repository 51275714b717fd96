package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestImportSlackFolder(t *testing.T) {
	inFreshFolder(t)
	serve(t)
	check(t, os.CopyFS(".", fstest.MapFS{
		"export/channels.json":           {Data: []byte(`[{"id":"C1","name":"general","members":["U1"]}]`)},
		"export/general/2020-01-01.json": {Data: []byte(`[{"ts":"1577880000.000100","user":"U1","text":"from Slack"}]`)},
		"export/\x1b[2Jnotes":            {},
		"users.csv":                      {Data: []byte("U1,alice\n")},
		"empty.csv":                      {},
	}))
	wantFailure(t, "import slack export --user-map empty.csv", "the user map has no row")
	wantFailure(t, "import slack users.csv", "not a zip")
	if printed := succeed(t, "", "import slack export --user-map users.csv"); !strings.Contains(printed, "1  messages") || !strings.Contains(printed, "notes") || strings.Contains(printed, "\x1b") {
		t.Errorf("the report is %q", printed)
	}
	if printed := succeed(t, "", "history -u alice general") + succeed(t, "", "history general"); strings.Count(printed, "alice: from Slack") != 2 {
		t.Errorf("history printed %s", printed)
	}
	if printed := succeed(t, "", "import list"); strings.Count(printed, "done") != 1 || strings.Count(printed, "failed") != 1 {
		t.Errorf("the list is %s", printed)
	}
	check(t, os.Symlink("../users.csv", "export/users.json"))
	wantFailure(t, "import slack export", "users.json")
	if left, err := os.ReadDir(defaultData + "/objects/imports"); err != nil || len(left) > 0 {
		t.Errorf("the data folder holds %v, %v", left, err)
	}
}
