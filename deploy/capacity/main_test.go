package main

import (
	"flag"
	"io"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/capacity.md")

func pageFor(t *testing.T, args string) string {
	t.Helper()
	var printed strings.Builder
	if err := run(strings.Fields(args), &printed); err != nil {
		t.Fatal(err)
	}
	return printed.String()
}

func TestPageIsCurrent(t *testing.T) {
	const path = "../../docs/capacity.md"
	want := pageFor(t, "")
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("docs/capacity.md is stale; run make generate (%v)", err)
	}
}

func TestSizesFollowTheInputs(t *testing.T) {
	for args, want := range map[string]string{
		// 25 million sessions, at 100,000 each.
		"-edge-sessions 100000": "| edges | **250** |",
		// 25 million of 1,000 bytes, doubled.
		"-directory-session 1000": "**50 GB**",
		// 5 billion a day of 443 bytes for 37.25 days, and 129 byte-days of keys and journal, once.
		"-replicas 1 -row-bytes 43":        "| 30 days | 83.2 |",
		"-catch-up 1 -core-memory 30":      "load: **the directory fills",
		"-catch-up 0.01 -core-memory 1000": "load: **keeping the directory",
	} {
		if !strings.Contains(pageFor(t, args), want) {
			t.Errorf("with %s, the page lacks %q", args, want)
		}
	}
}

func TestImpossibleInputsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-users 0": "-users must be a number above zero", "-writes NaN": "-writes must be", "-online 101": "at most 100",
		"-core-memory 1": "no number of such cores", "200": "not a flag",
	} {
		if err := run(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s, the error is %v, want %q", args, err, want)
		}
	}
}
