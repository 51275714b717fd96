package jobs

import (
	"strings"

	"github.com/dunlin-im/dunlin/core/store"
)

// PartIn returns the part that a record of the registry holds, or nil if it is another kind of record.
func PartIn(name store.RecordName, stored []byte) (*Part, error) {
	if !strings.HasPrefix(name.Group, partName("", "", "").Group) {
		return nil, nil
	}
	return decode(stored)
}
