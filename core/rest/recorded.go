package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/core/audit"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/files"
	"github.com/dunlin-im/dunlin/protocol"
)

// auditRule says when a route is in the audit log. Under any rule, so is a look into a
// channel by a role that is not a member.
type auditRule int

const (
	// auditByMethod takes any method but GET, HEAD and OPTIONS for a change, and a download
	// from an admin route for an export.
	auditByMethod auditRule = iota
	// auditNoChange is for a POST that only asks, or says only what its caller has seen or types.
	auditNoChange
	// auditDisclosure is for a read that is recorded for every role.
	auditDisclosure
)

// recordedPathBytes bounds a path in the log.
const recordedPathBytes = 512

// record is a call's way into the audit log.
type record struct {
	// act describes the call, the first time that it is needed.
	act func() *audit.Act
	// read is set once it has looked into a channel from outside.
	read atomic.Bool
}

func (r *route) safe() bool {
	return r.method == http.MethodGet || r.method == http.MethodHead || r.method == http.MethodOptions
}

// startsOnRecord reports whether a role's call must be in the log before it is served.
func (r *route) startsOnRecord(role protocol.Role) bool {
	export := r.stream != nil && r.roles != nil
	return export || (r.audit == auditByMethod && !r.safe() && (audit.CoversChanges(role) || r.roles != nil))
}

// permit admits a caller to a route, and records a refusal that the log covers.
func (c *call) permit(who origin, r *route) (err error) {
	if r.anonymous {
		if who.Bearer, err = r.holder(c); err != nil {
			return err
		}
	}
	err = c.admit(who)
	barred := protocol.HasCode(err, protocol.CodeUserDisabled) || protocol.HasCode(err, protocol.CodeTokenRevoked)
	if err == nil && r.roles != nil && !slices.Contains(r.roles, who.Role) {
		err, barred = protocol.Errorf(protocol.CodeForbidden, "this route needs the %s role", roleList(r.roles)), true
	}
	if barred && (r.roles != nil || who.Role != protocol.RoleMember) {
		c.describe(who.Identity, r, nil).Refuse(c.ctx, err)
	}
	return err
}

func (c *call) describe(who protocol.Identity, r *route, parameters protocol.RawJSON) *audit.Act {
	entry := protocol.AuditEntry{
		Action: r.id, Request: fmt.Sprintf("%s %.*s", r.method, recordedPathBytes, c.request.URL.EscapedPath()),
		Address: c.request.RemoteAddr, Parameters: parameters,
	}
	if from, _ := c.ctx.Value(originKey{}).(origin); from.socket != nil {
		entry.Session = from.socket.Session
	}
	act := c.Audit.Describe(who, entry)
	if strings.HasPrefix(r.path, channelPath) {
		act.Concerns(c.channelID())
	}
	return act
}

// recorded serves a call that has been let in. A change or an export is recorded before and
// after. A read that answers in JSON is recorded once, before its answer is given.
func (c *call) recorded(r *route, serve func(*call) (any, error)) (response any, err error) {
	if c.caller.Role == protocol.RoleMember && !r.anonymous { // a signed link says whose it is only later
		return serve(c)
	}
	c.record.act = sync.OnceValue(func() *audit.Act {
		query, _ := c.query() // what can be read of it is enough
		parameters, channelIDs := audit.Parameters(query, c.body)
		act := c.describe(c.caller.Identity, r, parameters)
		act.Concerns(channelIDs...)
		return act
	})
	started := r.startsOnRecord(c.caller.Role)
	if started {
		if err := c.record.act().Start(c.ctx); err != nil {
			return nil, err
		}
		defer func() {
			if broke := recover(); broke != nil { // as a download does, to cut its connection
				_ = c.record.act().End(c.ctx, "", protocol.Errorf(protocol.CodeUnavailable, "it broke off"))
				panic(broke)
			}
		}()
	}
	if r.stream == nil || r.safe() { // an upload looks at its channel only for the region
		c.watchReads(r)
	}
	response, err = serve(c)
	_, referred := errors.AsType[*files.ElsewhereError](err)
	switch read := c.record.read.Load() && c.status != http.StatusCreated; {
	case referred && !started && !read: // the core that answers records it
	case referred:
		return response, cmp.Or(c.record.act().End(c.ctx, "passed to another region", nil), err)
	case started:
		return response, cmp.Or(c.record.act().End(c.ctx, resultOf(response, err), err), err)
	case read || r.audit == auditDisclosure || (r.roles != nil && protocol.HasCode(err, protocol.CodeForbidden)):
		return response, cmp.Or(c.record.act().End(c.ctx, "", err), err)
	}
	return response, err
}

func (c *call) watchReads(r *route) {
	witness := func(ctx context.Context, channelID string) error {
		c.record.act().Concerns(channelID)
		if r.stream != nil { // it answers by itself
			if err := c.record.act().Start(ctx); err != nil {
				return err
			}
		}
		c.record.read.Store(true)
		return nil
	}
	if c.ctx = chat.WithWitness(c.ctx, witness); r.stream != nil {
		c.request = c.request.WithContext(c.ctx)
	}
}

// resultOf returns what names the thing that a change answered with.
func resultOf(response any, failure error) string {
	if failure != nil {
		return ""
	}
	var named struct {
		ID     string `json:"id"`
		TS     string `json:"ts"`
		Matter string `json:"matter"`
	}
	if text, err := protocol.Marshal(response); err == nil {
		_ = protocol.Unmarshal(text, &named) // an answer need not have either
	}
	return cmp.Or(named.ID, named.TS, named.Matter)
}
