package rest

import (
	"bufio"
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	tarContentType = "application/x-tar"
	// backupPatience is how long a caller may read nothing. It may be storing a large file.
	backupPatience    = 30 * time.Minute
	backupBufferBytes = 256 << 10
)

var newLedgerParameter = parameter{protocol.NewLedgerParameter, "query", "boolean", "Begin another ledger. Earlier backups then learn of no later hold or erasure."}

// backupRoutes take a token of their own, since no role reaches beyond one workspace.
func backupRoutes() []route {
	op := operation{
		id: "takeBackup", method: http.MethodPost, path: protocol.BackupPath, anonymous: true, parameters: []parameter{newLedgerParameter},
		summary: "Download a backup of a whole embedded server, as a tar stream",
		amend: func(op *huma.Operation) {
			op.Description = "Needs a backup token, which `dunlin token --backup` prints. The stream is whole if it ends with `manifest.json`."
			op.Security = []map[string][]string{{bearerScheme: {}}}
			op.Responses["200"].Content = binaryContent(tarContentType)
		},
	}
	return []route{restricted(route{operation: op, holder: (*call).backupHolder, stream: takeBackup}, protocol.RoleAdmin)}
}

func (c *call) backupHolder() (protocol.Bearer, error) {
	if c.Backups == nil {
		return protocol.Bearer{}, protocol.Errorf(protocol.CodeInvalidArgument, "only an embedded server takes its own backup: a cluster's data is in Cassandra and S3, which have their own tools")
	}
	_, token, _ := strings.Cut(c.request.Header.Get("Authorization"), " ")
	return c.Backups.Admit(c.ctx, strings.TrimSpace(token))
}

func takeBackup(c *call) error {
	newLedger, err := orZero(optional(c, newLedgerParameter, parseBool))
	if err != nil {
		return err
	}
	response := &backupResponse{to: c.writer}
	defer response.limit(backupPatience)
	defer context.AfterFunc(c.Backups.Stopping, func() { response.limit(0) })()
	buffered := bufio.NewWriterSize(response, backupBufferBytes)
	if err = c.Backups.Take(c.ctx, buffered, newLedger); err == nil {
		err = buffered.Flush()
	}
	if err != nil && response.started {
		c.Logger.Warn("a backup broke off", "error", err)
		panic(http.ErrAbortHandler)
	}
	return err
}

// backupResponse becomes a success with its first byte, and takes any time while it moves.
type backupResponse struct {
	to      http.ResponseWriter
	started bool

	mu      sync.Mutex // guards limited, and the deadline
	limited bool
}

func (b *backupResponse) Write(p []byte) (int, error) {
	if !b.started {
		b.started = true
		b.to.Header().Set("Content-Type", tarContentType)
		b.to.Header().Set("Cache-Control", "no-store")
	}
	b.mu.Lock()
	b.allow(backupPatience)
	b.mu.Unlock()
	return b.to.Write(p)
}

// limit sets the last deadline.
func (b *backupResponse) limit(left time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.allow(left)
	b.limited = true
}

func (b *backupResponse) allow(period time.Duration) {
	if !b.limited {
		// It fails only if the connection has gone, which the next write reports.
		_ = http.NewResponseController(b.to).SetWriteDeadline(time.Now().Add(period))
	}
}
