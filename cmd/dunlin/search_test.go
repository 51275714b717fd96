package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestSearchAndReindex(t *testing.T) {
	inFreshFolder(t)
	t.Setenv("DUNLIN_SEARCH", "false")
	_, stop := serve(t)
	succeed(t, "Café \x1b[31m open", "send -u alice @bob")
	succeed(t, "", "send -u bob @alice the cafe is shut")
	wantFailure(t, "search cafe", "--no-search")
	stop()

	t.Setenv("DUNLIN_SEARCH", "true")
	serve(t)
	wantFailure(t, "reindex -u alice", "admin")
	if printed := succeed(t, "", "reindex"); !strings.HasSuffix(printed, "local: done, 2 messages in 1 channels\n") {
		t.Errorf("reindex printed %q", printed)
	}
	_, printed, total := invoke(t, "", "search -u bob cafe from:alice")
	if !regexp.MustCompile(`^\S+  .* alice: Café .+31m open\n$`).MatchString(printed) || strings.Contains(printed, "\x1b") || !strings.HasPrefix(total, "1 of 1 found.\n") {
		t.Errorf("search printed %q and %q", printed, total)
	}
	for _, args := range []string{"search cafe -shut -ubiquitous", "search -n5 -u bob -shut cafe"} {
		if got := succeed(t, "", args); got != printed {
			t.Errorf("dunlin %s printed %q, want %q", args, got, printed)
		}
	}
	var hit protocol.SearchHit
	check(t, protocol.Unmarshal([]byte(succeed(t, "", "search cafe --newest -n 1 --json")), &hit))
	if hit.Text != "the cafe is shut" || succeed(t, "", "search -u eve cafe") != "" {
		t.Errorf("the newest is %+v, or a stranger finds it", hit)
	}
}
