package people

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// ImportProfile gives a profile to a user who has none, in the registry of their workspace's
// home. It does so once, so that a later import does not bring back one that was erased.
// It reports whether the import with this id is the one that did.
func ImportProfile(ctx context.Context, home store.Registry, id ID, profile protocol.Profile, importID string) (bool, error) {
	digest := sha256.Sum256([]byte(id.User))
	mark := store.RecordName{Workspace: id.Workspace, Group: "imported-profiles/" + hex.EncodeToString(digest[:1]), Name: hex.EncodeToString(digest[1:16])}
	by, err := Read[*string](ctx, home, mark)
	if err != nil || by != nil {
		return by != nil && *by == importID, err
	}
	wanted, err := Encode(profile)
	if err != nil {
		return false, err
	}
	stored, err := home.Swap(ctx, id.Record(profileRecord), nil, wanted)
	if err != nil {
		return false, err
	}
	if string(stored) != string(wanted) {
		importID = ""
	}
	if wanted, err = Encode(importID); err == nil {
		err = home.Put(ctx, mark, wanted)
	}
	return importID != "", err
}
