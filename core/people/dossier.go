package people

import (
	"context"
	"errors"
	"strings"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// ProfileOf returns the whole of a user's profile, from the registry of their workspace's home.
func ProfileOf(ctx context.Context, home store.Registry, id ID) (protocol.Profile, error) {
	return Read[protocol.Profile](ctx, home, id.Record(profileRecord))
}

// Dossier is a user's own records, for an access request.
type Dossier struct {
	protocol.User
	Privacy  protocol.Privacy  `json:"privacy"`
	Blocked  []string          `json:"blocked"`
	Standing protocol.Standing `json:"standing"`
	Devices  []SeenDevice      `json:"devices"`
}

// SeenDevice is a device that a user has connected from.
type SeenDevice struct {
	Name   string      `json:"device"`
	SeenTS protocol.TS `json:"seen_ts"`
}

// DossierOf reads a user's records from the registry of their workspace's home.
func DossierOf(ctx context.Context, home store.Registry, id ID) (Dossier, error) {
	profile, profileErr := ProfileOf(ctx, home, id)
	choices, privacyErr := Read[privacy](ctx, home, id.Record(privacyRecord))
	limits, restrictionErr := Read[restriction](ctx, home, restrictionName(id))
	d := Dossier{User: protocol.User{ID: id.User, Profile: profile}, Privacy: choices.Privacy, Blocked: choices.Blocked, Standing: limits.public(id.User)}
	for device, err := range list[protocol.TS](ctx, home, deviceName(id, "")) {
		if err != nil {
			return d, err
		}
		d.Devices = append(d.Devices, SeenDevice{strings.TrimPrefix(device.name, devicePrefix), device.value})
	}
	return d, errors.Join(profileErr, privacyErr, restrictionErr)
}
