package main

import (
	"errors"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/internal/dates"
	"github.com/dunlin-im/dunlin/protocol"
)

// scopeFlags choose some of a workspace's events. They go with [connectionFlags]. None
// is read from the environment, where DUNLIN_USER says who acts.
type scopeFlags struct {
	Users    []string `name:"user" env:"-" sep:"none" placeholder:"ID" help:"What this user sent, and received while a member. Repeat it for more."`
	Channels []string `name:"channel" env:"-" placeholder:"ID" help:"All of this channel. Repeat it for more."`
	From     string   `env:"-" placeholder:"DATE" help:"The first day or time covered, such as 2026-01-31 or \"2026-01-31 14:30\"."`
	To       string   `env:"-" placeholder:"DATE" help:"The last day or time covered. A date alone includes that day."`
	zoneFlags
}

// zoneFlags say which time zone dates are typed and shown in.
type zoneFlags struct {
	TimeZone string `default:"UTC" placeholder:"ZONE" help:"The zone of dates, such as Europe/Paris or +05:30 (${default})."`
}

func (f zoneFlags) zone() (*time.Location, error) { return dates.Zone("--time-zone", f.TimeZone) }

// scope returns what the flags name, which may be no user or channel: the caller sets All.
func (f scopeFlags) scope() (protocol.Scope, error) {
	scope := protocol.Scope{Users: f.Users, Channels: channelIDs(f.Channels)}
	zone, err := f.zone()
	if err != nil {
		return scope, err
	}
	now := time.Now().In(zone)
	if f.From != "" {
		span, err := dates.Parse("--from", f.From, now)
		if err != nil {
			return scope, err
		}
		scope.From = max(0, span.First)
	}
	if f.To != "" {
		span, err := dates.Parse("--to", f.To, now)
		switch {
		case err != nil:
			return scope, err
		case span.Last <= 0:
			return scope, errors.New("--to is before 1970, when no message can have been sent")
		case span.Last < scope.From:
			return scope, errors.New("--from is later than --to")
		}
		scope.To = span.Last
	}
	return scope, nil
}

func channelIDs(typed []string) (ids []string) {
	for _, id := range typed {
		ids = append(ids, strings.TrimPrefix(strings.TrimSpace(id), "#"))
	}
	return ids
}
