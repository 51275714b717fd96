package certs

import (
	"crypto/x509"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestSelfSignedRotation(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	source := NewSelfSigned(func() time.Time { return now })
	for _, step := range []struct {
		name            string
		by              time.Duration
		rotates, pinned bool // pinned: hashes from before the step still match
	}{
		{"within a term", 6 * day, false, true},
		{"into the next term", 2 * day, true, true},
		{"a whole term", term, true, true},
		{"a small step back", -day - time.Hour, false, true},
		{"a month unused", 30 * day, true, false},
		{"a large step back", -10 * day, true, false},
	} {
		before, err := source.Hashes()
		if err != nil {
			t.Fatal(err)
		}
		now = now.Add(step.by)
		certificate, err := source.GetCertificate(nil)
		if err != nil {
			t.Fatal(err)
		}
		at := slices.IndexFunc(before, func(h protocol.CertificateHash) bool { return reflect.DeepEqual(h, hashOf(certificate)) })
		if rotated, pinned := at != 0, at >= 0; rotated != step.rotates || pinned != step.pinned {
			t.Errorf("%s: rotated = %v, pinned = %v", step.name, rotated, pinned)
		}

		leaf, err := x509.ParseCertificate(certificate.Certificate[0])
		if err != nil {
			t.Fatal(err)
		}
		if now.Sub(leaf.NotBefore) < day || leaf.NotAfter.Sub(now) < day || leaf.NotAfter.Sub(leaf.NotBefore) >= 14*day {
			t.Errorf("%s: at %v, valid from %v to %v", step.name, now, leaf.NotBefore, leaf.NotAfter)
		}
	}
}
