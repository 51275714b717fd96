package exports

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// signer returns a workspace's key. The first to need it makes it, in the workspace's home.
func (s Service) signer(ctx context.Context, w *workspace.Workspace) (ed25519.PrivateKey, error) {
	home, err := w.Use(ctx, "")
	if err != nil {
		return nil, err
	}
	seed, err := people.Update(ctx, s.Peers.RegistryIn(home), store.RecordName{Workspace: w.ID(), Group: "export-key"}, func(seed *[]byte) error {
		if len(*seed) == 0 {
			*seed = make([]byte, ed25519.SeedSize)
			_, _ = rand.Read(*seed) // it cannot fail
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the key that signs exports: %w", err)
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

func publicOf(key ed25519.PrivateKey) protocol.ExportKey {
	public := key.Public().(ed25519.PublicKey)
	return protocol.ExportKey{PublicKey: public, Fingerprint: protocol.Digest(public)}
}

// Key returns the public half of a workspace's key.
func (s Service) Key(ctx context.Context, w *workspace.Workspace) (*protocol.ExportKey, error) {
	key, err := s.signer(ctx, w)
	if err != nil {
		return nil, err
	}
	return new(publicOf(key)), nil
}

// EncodeManifest writes a manifest so that people can read it too.
func EncodeManifest(manifest any) ([]byte, error) {
	encoded, err := json.Marshal(manifest, jsontext.WithIndent(" "))
	return append(encoded, '\n'), err
}

// Signed is an export that can be downloaded.
type Signed struct {
	service            Service
	manifest           protocol.Manifest
	encoded, signature []byte
}

// Sign returns an export's manifest, signed. It is made from the regions' records and not
// from their objects, and is the same each time.
func (s Service) Sign(ctx context.Context, w *workspace.Workspace, id string) (*Signed, error) {
	parts, err := s.partsOf(ctx, w, id)
	if err != nil {
		return nil, err
	}
	export, err := describe(parts)
	if err != nil {
		return nil, err
	}
	if !export.Downloadable {
		return nil, protocol.Errorf(protocol.CodeConflict, "the export cannot be downloaded: its state is %q", export.State)
	}
	key, err := s.signer(ctx, w)
	if err != nil {
		return nil, err
	}
	signed := &Signed{service: s, manifest: protocol.Manifest{
		Version: protocol.ManifestVersion, ID: id, Workspace: w.ID(), CreatedBy: export.CreatedBy, ExportRequest: export.ExportRequest,
		AsOf: export.AsOf, Complete: export.Counts.Unreadable == 0, Counts: export.Counts, Key: publicOf(key),
	}}
	if signed.manifest.Regions, err = written(parts); err != nil {
		return nil, err
	}
	signed.encoded, err = EncodeManifest(signed.manifest)
	signed.signature = ed25519.Sign(key, signed.encoded)
	return signed, err
}
