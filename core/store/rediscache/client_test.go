package rediscache

import (
	"fmt"
	"strings"
	"testing"
)

func TestAddressesChooseTheirClient(t *testing.T) {
	for url, want := range map[string]string{
		"127.0.0.1:1":                        "*redis.Client",
		"rediss://user:secret@127.0.0.1:1/2": "*redis.Client",
		"redis+sentinel://127.0.0.1:1?master_name=m&addr=127.0.0.1:2": "*redis.Client",
		"rediss+cluster://:secret@127.0.0.1:1?addr=127.0.0.1:2":       "*redis.ClusterClient",
	} {
		client, err := newClient(Config{URL: url})
		check(t, err)
		if got := fmt.Sprintf("%T", client); got != want {
			t.Errorf("%s gave a %s, want a %s", url, got, want)
		}
		check(t, client.Close())
	}
}

func TestBadAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{
		"", "http://:secret@127.0.0.1", "redis+ring://:secret@127.0.0.1", "redis://:secret/x@127.0.0.1",
		"redis://:secret%@127.0.0.1", "redis://127.0.0.1?secret=1", "redis+sentinel://:secret@127.0.0.1",
		"127.0.0.1:1,127.0.0.1:2",
	} {
		if _, err := Wrap(nil, Config{URL: url}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("Wrap(%q) = %v", url, err)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
