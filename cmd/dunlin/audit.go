package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

type auditCommand struct {
	List   auditListCommand   `cmd:"" default:"withargs" help:"Print the audit log's latest entries. \"dunlin audit\" alone does the same."`
	Head   auditHeadCommand   `cmd:"" help:"Print the seq and hash of its last entry, to keep elsewhere."`
	Export auditExportCommand `cmd:"" help:"Save it as JSON lines."`
	Verify auditVerifyCommand `cmd:"" help:"Check that an export, or the server's log, is as it was written."`
}

type auditListCommand struct {
	User     string `env:"-" placeholder:"ID" help:"Only what this user did."`
	Role     string `env:"-" placeholder:"ROLE" help:"Only what was done as admin, compliance, server or member."`
	Action   string `env:"-" placeholder:"NAME" help:"Only this action, such as deleteMessage."`
	Channel  string `env:"-" placeholder:"ID" help:"Only what named or read this channel."`
	Outcome  string `env:"-" placeholder:"WORD" help:"Only started, ok, refused, or one error's code."`
	Contains string `env:"-" placeholder:"TEXT" help:"Only entries whose request, parameters or result hold this, such as a user's id."`
	From     string `env:"-" placeholder:"DATE" help:"The first day or time."`
	To       string `env:"-" placeholder:"DATE" help:"The last day or time. A date alone includes that day."`
	Limit    int    `short:"n" env:"-" default:"50" help:"How many of the latest to print."`
	All      bool   `env:"-" help:"Print every one."`
	zoneFlags
	connectionFlags
}

func (c *auditListCommand) Help() string {
	return "It needs the compliance role. Entries are printed oldest first."
}

func (c *auditListCommand) Run(ctx context.Context, streams console) error {
	if c.Limit < 1 {
		return errors.New("--limit must be 1 or more")
	}
	period := scopeFlags{From: c.From, To: c.To, zoneFlags: c.zoneFlags}
	scope, err := period.scope()
	if err != nil {
		return err
	}
	zone, _ := period.zone() // scope has checked it
	client, err := c.clientAs(protocol.RoleCompliance)
	if err != nil {
		return err
	}
	query := dunlin.AuditQuery{
		UserID: c.User, Role: strings.ToLower(c.Role), Action: c.Action, ChannelID: strings.TrimPrefix(c.Channel, "#"), Outcome: c.Outcome,
		Contains: c.Contains, From: scope.From, To: scope.To, OldestFirst: c.All,
	}
	printer := &auditPrinter{streams: streams, json: c.JSON, zone: zone}
	var latest []protocol.AuditEntry
	for more := true; more; {
		if query.Limit = protocol.MaxPageItems; !c.All {
			query.Limit = min(query.Limit, c.Limit-len(latest))
		}
		page, err := bounded(ctx, func(ctx context.Context) (protocol.AuditPage, error) { return client.AuditPage(ctx, query) })
		if err == nil && c.All {
			err = printer.print(page.Entries)
		} else {
			latest = append(latest, page.Entries...)
		}
		if err != nil {
			return err
		}
		query.Cursor, more = page.NextCursor, page.HasMore && len(latest) < c.Limit
	}
	slices.Reverse(latest)
	if err = printer.print(latest); err == nil && !printer.begun && !c.JSON {
		fmt.Fprintln(streams.err, "No entry matches.")
	}
	return err
}

type auditPrinter struct {
	streams     console
	zone        *time.Location
	json, begun bool
}

func (p *auditPrinter) print(entries []protocol.AuditEntry) error {
	table := tabwriter.NewWriter(p.streams.out, 0, 0, 2, ' ', 0)
	for _, e := range entries {
		if p.json {
			if err := printJSON(p.streams, e); err != nil {
				return err
			}
			continue
		}
		if !p.begun {
			p.begun = true
			fmt.Fprintf(table, "SEQ\tTIME (%s)\tUSER\tROLE\tFROM\tACTION\tOUTCOME\tDETAILS\n", p.zone)
		}
		cells := []string{
			fmt.Sprint(e.Seq), e.TS.Time().In(p.zone).Format(time.DateTime), e.UserID, cmp.Or(string(e.Role), "member"),
			cmp.Or(e.Address, e.Session, "-"), e.Action, e.Outcome, auditDetails(&e),
		}
		for i, cell := range cells {
			cells[i] = strings.Join(strings.Fields(chat.Sanitize(cell)), " ")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func auditDetails(e *protocol.AuditEntry) string {
	details := fmt.Sprintf("%s %.300s", e.Request, string(e.Parameters))
	if e.StartedSeq != 0 {
		details = fmt.Sprintf("ends %d", e.StartedSeq)
	}
	if e.Result != "" {
		details += ": " + e.Result
	}
	if slices.ContainsFunc(e.ChannelIDs, func(id string) bool { return !strings.Contains(e.Request+string(e.Parameters), id) }) {
		details += fmt.Sprintf(" in %.300s", strings.Join(e.ChannelIDs, ","))
	}
	if e.Unrecorded > 0 {
		details += fmt.Sprintf(" (after %d refusals that were only counted)", e.Unrecorded)
	}
	return details
}

type auditHeadCommand struct{ connectionFlags }

func (c *auditHeadCommand) Run(ctx context.Context, streams console) error {
	client, err := c.clientAs(protocol.RoleCompliance)
	if err != nil {
		return err
	}
	head, err := bounded(ctx, client.AuditHead)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(streams, head)
	case head.Seq == 0:
		return errors.New("the audit log has no entries yet")
	}
	_, err = fmt.Fprintln(streams.out, chat.Sanitize(head.String()))
	return err
}
