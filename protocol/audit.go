package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	// AuditPath lists a workspace's audit log.
	AuditPath = "/v1/admin/audit"
	// AuditHeadHeader gives, with an export, the [AuditHead] at which it must end.
	AuditHeadHeader = "Dunlin-Audit-Head"
	// AuditVersion is that of the entries that this program writes, and the latest it reads.
	AuditVersion = 1
)

// The outcomes of an audited act, beside the [Code] of a refusal or failure.
const (
	// AuditStarted is written before a change. A later entry gives its outcome.
	AuditStarted = "started"
	AuditOK      = "ok"
	// AuditRefused is only a filter, for any outcome that is a code.
	AuditRefused = "refused"
)

// AuditEntry is one record of the audit log.
type AuditEntry struct {
	Version int    `json:"version"`
	Seq     uint64 `json:"seq" doc:"1, 2, 3, with no gap."`
	TS      TS     `json:"ts" doc:"When it was recorded. It rises with seq."`

	UserID  string `json:"user_id"`
	Role    Role   `json:"role,omitzero" doc:"Absent for a member."`
	Address string `json:"address,omitzero" doc:"The client's address, as its edge saw it."`
	Session string `json:"session,omitzero" doc:"The connection, if the request came over a socket."`

	Action     string   `json:"action" doc:"The operationId of the route, or of the route that does what the frame does."`
	Request    string   `json:"request" doc:"The method and path, or the type of the frame."`
	ChannelIDs []string `json:"channel_ids,omitempty" doc:"The channels that it named or read."`
	Parameters RawJSON  `json:"parameters,omitzero" doc:"The query and the body, without any free text or secret."`

	Outcome    string `json:"outcome" doc:"started, ok, or the code of an error."`
	StartedSeq uint64 `json:"started_seq,omitzero" doc:"The entry that this one gives the outcome of."`
	Result     string `json:"result,omitzero" doc:"The id or ts of what a change made or changed."`
	Unrecorded int    `json:"unrecorded,omitzero" doc:"Refusals in this workspace that were over the limit, and so only counted, since the last such entry."`

	Prev string `json:"prev,omitzero" doc:"The hash of the entry before. The first has none."`
	Hash string `json:"hash,omitzero" doc:"SHA-256, in hex, of the entry without this field, in the canonical JSON of RFC 8785."`
}

// AuditPage is a page of the audit log. One that is filtered may be empty and still have more.
type AuditPage struct {
	Entries []AuditEntry `json:"entries"`
	Paging
}

// AuditHead names an entry, and by its hash vouches for all that came before.
type AuditHead struct {
	Seq  uint64 `json:"seq" doc:"Zero while the log is empty."`
	Hash string `json:"hash,omitzero"`
}

// String returns the head as SEQ:HASH.
func (h AuditHead) String() string { return fmt.Sprintf("%d:%s", h.Seq, h.Hash) }

var auditHeadPattern = regexp.MustCompile(`^(\d{1,18}) ?: ?([0-9a-f]{64})$`)

// ParseAuditHead reads what String gives for a log that is not empty.
func ParseAuditHead(text string) (AuditHead, error) {
	if match := auditHeadPattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text))); match != nil {
		if seq, _ := strconv.ParseUint(match[1], 10, 64); seq > 0 {
			return AuditHead{Seq: seq, Hash: match[2]}, nil
		}
	}
	return AuditHead{}, Errorf(CodeInvalidArgument, "a head is an entry's seq, a colon and its 64 hex digits, not %.90q", text)
}

// AuditHash returns the hash of an entry that is given without one.
func AuditHash(entry any) (string, error) {
	text, err := Marshal(entry)
	if err != nil {
		return "", err
	}
	canonical := RawJSON(text)
	if err := canonical.Canonicalize(); err != nil {
		return "", err
	}
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:]), nil
}
