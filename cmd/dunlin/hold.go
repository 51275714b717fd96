package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/internal/dates"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

type holdCommand struct {
	Create  holdCreateCommand  `cmd:"" help:"Place a legal hold, so that nothing that it covers is destroyed."`
	List    holdListCommand    `cmd:"" help:"List the holds."`
	Amend   holdAmendCommand   `cmd:"" help:"Change what a hold covers."`
	Release holdReleaseCommand `cmd:"" help:"Release a hold. What retention or erasure left for its sake is then destroyed."`
}

// changeHold makes one call as a compliance officer, and prints the hold as it then is.
func changeHold(ctx context.Context, streams console, f connectionFlags, zoneName string, change func(context.Context, *dunlin.Client) (protocol.Hold, error)) error {
	zone, err := dates.Zone("--time-zone", zoneName)
	if err != nil {
		return err
	}
	client, err := f.clientAs(protocol.RoleCompliance)
	if err != nil {
		return err
	}
	hold, err := bounded(ctx, func(ctx context.Context) (protocol.Hold, error) { return change(ctx, client) })
	if err != nil {
		return err
	}
	// Users need no signing up, so the server cannot know a mistyped one, which holds nothing.
	for _, user := range hold.Users {
		if hold.ReleasedTS == 0 && (strings.HasPrefix(user, "@") || strings.ContainsAny(user, ",; ")) {
			fmt.Fprintf(streams.err, "The hold names one user whose id is exactly %q. If you meant otherwise, amend it: one --user for each id, with no @ before it.\n", user)
		}
	}
	if f.JSON {
		return printJSON(streams, hold)
	}
	return printHolds(streams, zone, hold)
}

func printHolds(streams console, zone *time.Location, holds ...protocol.Hold) error {
	when := func(ts protocol.TS) string {
		if ts == 0 {
			return ""
		}
		return ts.Time().In(zone).Format("2006-01-02 15:04:05 MST")
	}
	table := newTextTable(streams.out)
	table.row("MATTER", "STATE", "FROM", "TO", "COVERS")
	for _, hold := range holds {
		state, covers := "in force", []string(nil)
		if hold.ReleasedTS != 0 {
			state = "released " + when(hold.ReleasedTS)
		}
		if hold.All {
			covers = append(covers, "the whole workspace")
		}
		for _, user := range hold.Users {
			covers = append(covers, "@"+user)
		}
		for _, id := range hold.Channels {
			covers = append(covers, "#"+id)
		}
		table.row(hold.Matter, state, when(hold.From), when(hold.To), strings.Join(covers, " "))
	}
	return table.Flush()
}

type holdCreateCommand struct {
	Matter string `required:"" env:"-" placeholder:"NAME" help:"The name of the case."`
	All    bool   `env:"-" help:"Cover the whole workspace."`
	scopeFlags
	connectionFlags
}

func (c *holdCreateCommand) Run(ctx context.Context, streams console) error {
	scope, err := c.scope()
	if err != nil {
		return err
	}
	if scope.All = c.All; c.All == (len(scope.Users)+len(scope.Channels) > 0) {
		return errors.New("give --user or --channel, or else --all for the whole workspace")
	}
	return changeHold(ctx, streams, c.connectionFlags, c.TimeZone, func(ctx context.Context, client *dunlin.Client) (protocol.Hold, error) {
		return client.CreateHold(ctx, protocol.HoldRequest{Matter: strings.TrimSpace(c.Matter), Scope: scope})
	})
}

type holdAmendCommand struct {
	Matter        string   `arg:"" help:"The hold's matter."`
	All           *bool    `negatable:"" env:"-" help:"Cover the whole workspace, or with --no-all only the users and channels given."`
	RemoveUser    []string `env:"-" sep:"none" placeholder:"ID" help:"Stop covering this user."`
	RemoveChannel []string `env:"-" placeholder:"ID" help:"Stop covering this channel."`
	AllDates      bool     `env:"-" help:"Drop the hold's dates, but for a --from or --to given with it."`
	scopeFlags
	connectionFlags
}

func (c *holdAmendCommand) Help() string {
	return "--user and --channel add to the hold. Whatever retention or erasure left only because of what is taken out is then destroyed."
}

func (c *holdAmendCommand) Run(ctx context.Context, streams console) error {
	added, err := c.scope()
	if err != nil {
		return err
	}
	amendment := protocol.HoldAmendment{All: c.All, AddUsers: added.Users, AddChannels: added.Channels, RemoveUsers: c.RemoveUser, RemoveChannels: channelIDs(c.RemoveChannel)}
	if c.From != "" || c.AllDates {
		amendment.From = &added.From
	}
	if c.To != "" || c.AllDates {
		amendment.To = &added.To
	}
	return changeHold(ctx, streams, c.connectionFlags, c.TimeZone, func(ctx context.Context, client *dunlin.Client) (protocol.Hold, error) {
		return client.AmendHold(ctx, strings.TrimSpace(c.Matter), amendment)
	})
}

type holdReleaseCommand struct {
	Matter string `arg:"" help:"The hold's matter."`
	zoneFlags
	connectionFlags
}

func (c *holdReleaseCommand) Run(ctx context.Context, streams console) error {
	return changeHold(ctx, streams, c.connectionFlags, c.TimeZone, func(ctx context.Context, client *dunlin.Client) (protocol.Hold, error) {
		return client.ReleaseHold(ctx, strings.TrimSpace(c.Matter))
	})
}

type holdListCommand struct {
	Released bool `env:"-" help:"List those that have been released too."`
	zoneFlags
	connectionFlags
}

func (c *holdListCommand) Run(ctx context.Context, streams console) error {
	zone, err := c.zone()
	if err != nil {
		return err
	}
	client, err := c.clientAs(protocol.RoleCompliance)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var page protocol.HoldPage
	for hold, err := range client.Holds(ctx) {
		if err != nil {
			return err
		}
		if hold.ReleasedTS == 0 || c.Released {
			page.Holds = append(page.Holds, hold)
		}
	}
	switch {
	case c.JSON:
		return printJSON(streams, page)
	case len(page.Holds) == 0:
		_, err = fmt.Fprintln(streams.out, "No hold is in force.")
		return err
	}
	return printHolds(streams, zone, page.Holds...)
}
