package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestExportVerifiesUntilAnyFileDiffers(t *testing.T) {
	inFreshFolder(t)
	_, stop := serve(t)
	succeed(t, "", "export --format html --out empty")
	succeed(t, "", "send -u alice @bob =1+1")
	printed := succeed(t, "", "export --user alice --to today --time-zone Asia/Tokyo --format CSV --out kept --keep")
	succeed(t, "", "export --out again --id "+regexp.MustCompile(`export +(\w+)`).FindStringSubmatch(printed)[1])
	wantFailure(t, "export --format csv --out kept", "not empty")
	wantFailure(t, "export --format csv --from 3/4/2026 --out none", "--from")
	wantFailure(t, "export --format csv --out s3://bucket/prefix", "--s3-endpoint")
	stop()

	key := regexp.MustCompile(`[0-9a-f]{64}`).FindString(printed)
	for _, folder := range []string{"empty", "kept", "again"} {
		if got := succeed(t, "", "verify --key "+strings.ToUpper(key)+" "+folder); !strings.Contains(got, key) {
			t.Errorf("verify printed %q", got)
		}
	}
	wantFailure(t, "verify kept --key "+strings.Repeat("0", 64), "is signed by the key "+key)
	wantFailure(t, "verify kept --key=", "fingerprint")

	files, err := filepath.Glob("kept/*/*")
	if check(t, err); len(files) != 4 {
		t.Fatalf("the part has %q", files)
	}
	for _, name := range append(files, "kept/manifest.json", "kept/manifest.sig") {
		content, err := os.ReadFile(name)
		check(t, err)
		check(t, os.WriteFile(name, append(content, ' '), 0o600))
		wantFailure(t, "verify kept", "changed")
		check(t, os.Remove(name))
		wantFailure(t, "verify kept", "missing")
		check(t, os.WriteFile(name, content, 0o600))
	}
	for _, name := range []string{"kept/.extra", "kept/local-00001/extra", "kept/local-00002"} {
		check(t, os.WriteFile(name, nil, 0o600))
		wantFailure(t, "verify kept", "was added")
		check(t, os.Remove(name))
	}
	succeed(t, "", "verify kept")
}
