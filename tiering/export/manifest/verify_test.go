package manifest

import (
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/dunlin-im/dunlin/protocol"
)

// signedExport has one part with one file. Anyone can sign a manifest with a key of their
// own, so a signature says nothing of its contents being sane.
func signedExport(t *testing.T, region string, parts int, part []byte) fstest.MapFS {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public := private.Public().(ed25519.PublicKey)
	top, err := protocol.Marshal(protocol.Manifest{
		Version: protocol.ManifestVersion, Complete: true, Key: protocol.ExportKey{PublicKey: public, Fingerprint: protocol.Digest(public)},
		Regions: []protocol.ManifestRegion{{Region: region, Parts: parts, LastPart: protocol.Digest(part)}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return fstest.MapFS{
		protocol.ManifestName: {Data: top}, protocol.SignatureName: {Data: ed25519.Sign(private, top)},
		"r-00001/" + protocol.ManifestName: {Data: part}, "r-00001/a": {Data: []byte("text")},
	}
}

var soundPart = fmt.Appendf(nil, `{"version":1,"files":[{"path":"a","size":4,"sha256":%q}]}`, protocol.Digest([]byte("text")))

func TestWorkFollowsTheFolderAndNotTheManifestsCounts(t *testing.T) {
	if _, err := Verify(signedExport(t, "r", 1, soundPart), ""); err != nil {
		t.Fatal(err)
	}
	if _, err := Verify(signedExport(t, "r", 1<<31-1, soundPart), ""); err == nil {
		t.Error("an export passed without the parts that it lists")
	}
}

func FuzzVerify(f *testing.F) {
	f.Add("r", 1, soundPart)
	f.Add("../r", -1, []byte(`{"files":[{"path":"../manifest.json","size":-2}]}`))
	f.Fuzz(func(t *testing.T, region string, parts int, part []byte) {
		folder := signedExport(t, strings.ToValidUTF8(region, ""), parts, part)
		if _, err := Verify(folder, ""); err != nil {
			return
		}
		for _, changed := range []string{"texT", "text and more", ""} {
			folder["r-00001/a"].Data = []byte(changed)
			if _, err := Verify(folder, ""); err == nil {
				t.Errorf("the export still passes with its file changed to %q", changed)
			}
		}
	})
}
