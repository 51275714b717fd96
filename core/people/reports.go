package people

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const filedRecord = "reports"

// filed is one of a reporter's reports that is open or recent. Their list is what
// limits a reporter on every core, and what makes a repeat find the first.
type filed struct {
	ID      string                 `json:"id"`
	Subject protocol.ReportRequest `json:"subject"` // without the reason
	At      protocol.TS            `json:"at"`
	Closed  bool                   `json:"closed,omitzero"`
}

func reportName(workspace, id string, resolved bool) store.RecordName {
	if resolved {
		return store.RecordName{Workspace: workspace, Group: "reports/resolved", Name: id}
	}
	return store.RecordName{Workspace: workspace, Group: "reports/open", Name: id}
}

// Report files a report. While the caller has one open about the same thing, it
// returns that instead.
func (s *Service) Report(ctx context.Context, c channel.Caller, request *protocol.ReportRequest) (_ *protocol.Report, created bool, _ error) {
	if err := request.Validate(); err != nil {
		return nil, false, err
	}
	if request.ChannelID != "" {
		message, err := s.Chat.Message(ctx, c, protocol.MessageRef{ChannelID: request.ChannelID, TS: request.TS})
		if err != nil {
			return nil, false, err
		}
		request.UserID = message.UserID
	}
	now := s.now()
	// Ids sort by time.
	fresh := filed{ID: fmt.Sprintf("%014x%s", int64(now), strings.ToLower(rand.Text()[:8])), Subject: *request, At: now}
	fresh.Subject.Reason = ""
	var entry filed
	_, err := change(ctx, s, IDOf(c.Identity).Record(filedRecord), func(all *[]filed) (err error) {
		*all, entry, err = file(*all, fresh)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	report, err := change(ctx, s, reportName(c.Workspace, entry.ID, false), func(r *protocol.Report) error {
		if r.ID == "" {
			*r = protocol.Report{ID: entry.ID, ReporterID: c.User, ReportRequest: *request, CreatedTS: entry.At}
		}
		return nil
	})
	return &report, entry.ID == fresh.ID, err
}

// file returns a reporter's list with fresh in it, or with an open one of its subject.
func file(all []filed, fresh filed) (_ []filed, entry filed, _ error) {
	hourAgo := protocol.TSOf(fresh.At.Time().Add(-time.Hour))
	all = slices.DeleteFunc(all, func(f filed) bool { return f.Closed && f.At <= hourAgo })
	var recent []protocol.TS
	open := 0
	for _, f := range all {
		if !f.Closed && f.Subject == fresh.Subject {
			return all, f, nil
		}
		if !f.Closed {
			open++
		}
		if f.At > hourAgo {
			recent = append(recent, f.At)
		}
	}
	if open >= protocol.MaxOpenReports {
		return nil, entry, protocol.Errorf(protocol.CodeConflict, "you have %d reports that no admin has resolved yet", open)
	}
	if len(recent) >= protocol.MaxReportsPerHour {
		refusal := protocol.Errorf(protocol.CodeRateLimited, "more than %d reports in an hour", protocol.MaxReportsPerHour)
		refusal.RetryAfterMS = slices.Min(recent).Time().Sub(hourAgo.Time()).Milliseconds() + 1
		return nil, entry, refusal
	}
	return append(all, fresh), fresh, nil
}

// Reports returns a page of the open reports, or of the resolved ones, to an admin.
func (s *Service) Reports(ctx context.Context, c channel.Caller, resolved bool, page chat.Page) (*protocol.ReportPage, error) {
	page.Limit = min(page.Limit, listStep) // so that a page is under protocol.MaxPageBytes
	found, paging, err := pageOf(ctx, s, reportName(c.Workspace, "", resolved), page, func(protocol.Report) bool { return true })
	result := &protocol.ReportPage{Paging: paging}
	for _, record := range found {
		result.Reports = append(result.Reports, record.value)
	}
	return result, err
}

// Resolve closes a report, for an admin. The first resolution stands, and a repeat
// finishes whatever a failure left undone.
func (s *Service) Resolve(ctx context.Context, c channel.Caller, id string, request *protocol.ResolveRequest) (*protocol.Report, error) {
	if err := protocol.CheckID("the report's id", id); err != nil {
		return nil, err
	}
	if err := request.Validate(); err != nil {
		return nil, err
	}
	open, err := Read[protocol.Report](ctx, s.Chat.Backend, reportName(c.Workspace, id, false))
	if err != nil {
		return nil, err
	}
	report, err := Update(ctx, s.Chat.Backend, reportName(c.Workspace, id, true), func(r *protocol.Report) error {
		if r.ID == "" && open.ID == "" {
			return protocol.Errorf(protocol.CodeNotFound, "there is no report %q", id)
		}
		if r.ID == "" {
			*r = open
			r.ResolvedTS, r.ResolvedBy, r.Resolution = s.now(), c.User, request.Resolution
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	_, err = Update(ctx, s.Chat.Backend, ID{c.Workspace, report.ReporterID}.Record(filedRecord), func(all *[]filed) error {
		if i := slices.IndexFunc(*all, func(f filed) bool { return f.ID == id }); i >= 0 {
			(*all)[i].Closed = true
		}
		return nil
	})
	if err == nil {
		err = store.Set(ctx, s.Chat.Backend, reportName(c.Workspace, id, false), nil)
	}
	return &report, err
}
