package dunlin

import (
	"context"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/dunlin-im/dunlin/protocol"
)

// AuditQuery picks entries of the audit log. What is zero picks all.
type AuditQuery struct {
	Page
	UserID, Action, ChannelID string
	// Role is admin, compliance, server or member.
	Role string
	// Outcome is an entry's, or [protocol.AuditRefused] for any error.
	Outcome string
	// Contains is looked for in the request, the parameters and the result.
	Contains    string
	From, To    protocol.TS
	OldestFirst bool
}

// AuditPage returns a page of the audit log, newest first. Like the calls below, it needs
// the compliance role.
func (c *Client) AuditPage(ctx context.Context, q AuditQuery) (protocol.AuditPage, error) {
	query := q.values()
	for name, value := range map[string]string{
		"user_id": q.UserID, "role": q.Role, "action": q.Action, "channel_id": q.ChannelID, "outcome": q.Outcome, "contains": q.Contains,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for name, ts := range map[string]protocol.TS{"from": q.From, "to": q.To} {
		if ts != 0 {
			query.Set(name, ts.String())
		}
	}
	if q.OldestFirst {
		query.Set("order", "oldest")
	}
	return call[protocol.AuditPage](ctx, c, request{method: http.MethodGet, path: protocol.AuditPath, query: query})
}

// Audit yields every entry that q picks. Its Limit is the size of a page, not of the whole.
func (c *Client) Audit(ctx context.Context, q AuditQuery) iter.Seq2[protocol.AuditEntry, error] {
	return paged(q.Page, func(page Page) ([]protocol.AuditEntry, protocol.Paging, error) {
		next := q
		next.Page = page
		got, err := c.AuditPage(ctx, next)
		return got.Entries, got.Paging, err
	})
}

// AuditHead returns the log's last entry. Kept elsewhere, it lets [VerifyAudit] show later
// that nothing up to it was changed or cut off.
func (c *Client) AuditHead(ctx context.Context) (protocol.AuditHead, error) {
	return call[protocol.AuditHead](ctx, c, request{method: http.MethodGet, path: protocol.AuditPath + "/head"})
}

// ExportAudit writes the log to w as JSON lines, checking it on the way as [VerifyAudit]
// does, and that it arrives whole. With onlyNew it starts after kept.
func (c *Client) ExportAudit(ctx context.Context, w io.Writer, kept protocol.AuditHead, onlyNew bool) (AuditRange, error) {
	r := request{method: http.MethodGet, path: protocol.AuditPath + "/export"}
	if onlyNew {
		r.query = url.Values{"after": {strconv.FormatUint(kept.Seq, 10)}}
	}
	response, err := retry(ctx, c, r, func(base, token string) (*http.Response, error) {
		return c.transfer(ctx, base, token, r, nil, nil)
	})
	if err != nil {
		return AuditRange{}, err
	}
	defer response.Body.Close()
	promised, err := protocol.ParseAuditHead(response.Header.Get(protocol.AuditHeadHeader))
	if err != nil {
		return AuditRange{}, err
	}
	got, err := VerifyAudit(io.TeeReader(response.Body, w), kept)
	if err == nil && got.Head != promised {
		err = auditErrorf("the download ends at entry %d, and the log at entry %d", got.Head.Seq, promised.Seq)
	}
	return got, err
}
