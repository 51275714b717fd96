package audit

import (
	"context"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Begun reports whether a workspace that has never changed its home has any entry.
func Begun(ctx context.Context, home store.Registry, workspace string) (bool, error) {
	first, err := home.Get(ctx, chain{workspace: workspace}.batchName(1))
	return first != nil, err
}

// Rehomed returns the one record that must differ when an embedded server's log is copied to
// a region. It says where the entries are, so a workspace that has none yet needs it too.
func Rehomed(ctx context.Context, from store.Registry, workspace, region string) (store.RecordName, []byte, error) {
	name, t := chain{workspace: workspace}.hintName(), tip{Version: protocol.AuditVersion}
	stored, err := from.Get(ctx, name)
	if stored != nil {
		err = protocol.Unmarshal(stored, &t)
	}
	if t.Version > protocol.AuditVersion {
		err = store.ErrNewerFormat
	}
	if err != nil {
		return name, nil, err
	}
	t.Places = []place{{Region: region}}
	stored, err = protocol.Marshal(t)
	return name, stored, err
}
