package push

import (
	"strings"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/store"
)

// Needs reports whether a workspace's devices depend on one of the deployment's records: the
// keys that browsers subscribed with, or who has an address.
func Needs(workspace string, name store.RecordName, stored []byte) (bool, error) {
	if !strings.HasPrefix(name.Group, ownersGroup) {
		return name == vapidName(), nil
	}
	owner, err := people.Decode[people.ID](stored)
	return owner.Workspace == workspace, err
}
