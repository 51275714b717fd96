package main

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestAuditIsListedExportedAndVerified(t *testing.T) {
	inFreshFolder(t)
	_, stop := serve(t)
	wantFailure(t, "audit head", "no entries")
	succeed(t, "", "hold create --matter acme --user bob")
	kept := strings.TrimSpace(succeed(t, "", "audit head"))
	if got := succeed(t, "", "audit --contains bob --from today --time-zone +05:30"); !strings.Contains(got, "createHold") || !strings.Contains(got, `"matter":"acme"`) {
		t.Errorf("audit printed:\n%s", got)
	}
	if got := succeed(t, "", "audit --action createHold --outcome ok --all --json"); strings.Count(got, "\n") != 1 {
		t.Errorf("audit printed:\n%s", got)
	}
	wantFailure(t, "audit --from 03/04/2026", "--from")
	wantFailure(t, "audit --token "+strings.TrimSpace(succeed(t, "", "token root --role admin")), "compliance")
	succeed(t, "", "audit export --out all.jsonl")
	succeed(t, "", "audit export --out new.jsonl --only-new --head "+kept)
	wantFailure(t, "audit export --out all.jsonl", "exists")
	succeed(t, "", "audit verify --head "+kept)
	stop()

	succeed(t, "", "audit verify new.jsonl --head "+kept)
	wantFailure(t, "audit verify new.jsonl", "starts at entry 3")
	text, err := os.ReadFile("all.jsonl")
	check(t, err)
	asWindowsSavesIt, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(string(text), "\n", "\r\n\r\n"))
	check(t, err)
	first, _, _ := strings.Cut(string(text), "\n")
	for cause, content := range map[string]string{"": asWindowsSavesIt, "cut off": first, "entry 1 was changed": strings.Replace(string(text), "bob", "ann", 1)} {
		if check(t, os.WriteFile("copy.jsonl", []byte(content), 0o600)); cause == "" {
			succeed(t, "", "audit verify copy.jsonl --head "+kept)
		} else {
			wantFailure(t, "audit verify copy.jsonl --head "+kept, cause)
		}
	}
}
