package dunlin

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/dunlin-im/dunlin/protocol"
)

// BackupOptions are those of [Client.Backup].
type BackupOptions struct {
	// NewLedger begins another ledger, for when the server's is lost. Earlier backups then
	// learn of no later hold or erasure.
	NewLedger bool
}

// Backup returns a copy of a whole embedded server, as a tar stream that is whole if it ends
// with manifest.json. The client's token must be a backup token. The caller closes it.
func (c *Client) Backup(ctx context.Context, options BackupOptions) (io.ReadCloser, error) {
	r := request{method: http.MethodPost, path: protocol.BackupPath, unrepeatable: true}
	if options.NewLedger {
		r.query = url.Values{protocol.NewLedgerParameter: {"true"}}
	}
	return c.stream(ctx, r)
}
