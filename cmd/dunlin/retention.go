package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

type retentionCommand struct {
	Set  retentionSetCommand  `cmd:"" help:"Change when messages move to cold storage, and when they are deleted."`
	Show retentionShowCommand `cmd:"" help:"Show the retention settings, what each tier holds, and what is due."`
}

// levelFlags name a channel or a kind of channel, or else the workspace.
type levelFlags struct {
	Channel string `env:"-" xor:"level" placeholder:"ID" help:"Only this channel."`
	Kind    string `env:"-" xor:"level" placeholder:"KIND" help:"Only this kind of channel: dm, group, private or public."`
}

func (f levelFlags) query() dunlin.RetentionQuery {
	return dunlin.RetentionQuery{Kind: protocol.Kind(strings.ToLower(f.Kind)), ChannelID: strings.TrimPrefix(f.Channel, "#")}
}

func (f levelFlags) describe(terms protocol.RetentionTerms) string {
	level := "By default"
	if q := f.query(); q.ChannelID != "" {
		level = "In channel " + q.ChannelID
	} else if q.Kind != "" {
		level = "In " + string(q.Kind) + " channels"
	}
	return chat.Sanitize(fmt.Sprintf("%s: cold-after %s, keep-at-least %s, delete-after %s.", level, inYears(terms.ColdAfter), inYears(terms.KeepAtLeast), inYears(terms.DeleteAfter)))
}

// inYears writes whole years as they are typed.
func inYears(d protocol.Duration) string {
	const year = protocol.Duration(365 * 24 * time.Hour)
	if d != protocol.Never && d%year == 0 {
		return fmt.Sprintf("%dy", d/year)
	}
	return d.String()
}

// settingFlag is a length of time, "never" or "inherit".
type settingFlag struct {
	length *protocol.Duration
	// zero stands for "0s" and the like, which the API has no word for.
	inherit, zero bool
}

var zeroAge = regexp.MustCompile(`(?i)^0+[smhdy]?$`)

func (f *settingFlag) UnmarshalText(text []byte) error {
	if f.inherit = strings.EqualFold(string(text), "inherit"); f.inherit {
		return nil
	}
	if f.length, f.zero = new(protocol.Duration), zeroAge.Match(text); f.zero {
		return nil
	}
	return f.length.UnmarshalText(text)
}

type retentionSetCommand struct {
	levelFlags
	ColdAfter   settingFlag `env:"-" placeholder:"AGE" help:"Move messages to object storage at this age."`
	KeepAtLeast settingFlag `env:"-" placeholder:"AGE" help:"Let nothing destroy a message before this age."`
	DeleteAfter settingFlag `env:"-" placeholder:"AGE" help:"Hide messages at this age, and then destroy them."`
	DryRun      bool        `env:"-" help:"Say what would be moved or destroyed, and change nothing."`
	confirmFlags
	connectionFlags
}

func (c *retentionSetCommand) Help() string {
	return `An age is such as 90s, 15m (minutes), 24h, 30d or 7y; "never"; or "inherit", to follow the wider setting again. One that is left out stays as it was.

It needs the admin role. Lowering --keep-at-least needs the compliance role, and a command of its own.`
}

func (c *retentionSetCommand) change() (protocol.RetentionChange, error) {
	change := protocol.RetentionChange{
		Kind: c.query().Kind, ChannelID: c.query().ChannelID,
		Retention: protocol.Retention{ColdAfter: c.ColdAfter.length, KeepAtLeast: c.KeepAtLeast.length, DeleteAfter: c.DeleteAfter.length},
	}
	if c.DeleteAfter.zero {
		return change, errors.New(`a --delete-after of zero could mean at once or never: give "1s" or "never"`)
	}
	if c.ColdAfter.zero {
		change.ColdAfter = new(protocol.Duration(time.Microsecond))
	}
	for name, flag := range map[string]settingFlag{protocol.SettingColdAfter: c.ColdAfter, protocol.SettingKeepAtLeast: c.KeepAtLeast, protocol.SettingDeleteAfter: c.DeleteAfter} {
		if flag.inherit {
			change.Inherit = append(change.Inherit, name)
		}
	}
	if change.Retention == (protocol.Retention{}) && change.Inherit == nil {
		return change, errors.New("give --cold-after, --keep-at-least or --delete-after")
	}
	return change, nil
}

func (c *retentionSetCommand) Run(ctx context.Context, streams console) error {
	change, err := c.change()
	if err != nil {
		return err
	}
	client, err := c.clientAs(protocol.RoleAdmin)
	if err != nil {
		return err
	}
	preview, err := bounded(ctx, func(ctx context.Context) (protocol.RetentionPreview, error) {
		return client.PreviewRetention(ctx, change)
	})
	if err != nil {
		return err
	}
	if c.DryRun {
		return c.print(streams, preview, "This change would", "Nothing was changed.")
	}
	if change.Confirm = c.Yes || preview.NeedsConfirm; preview.NeedsConfirm {
		if err := c.confirm(ctx, streams, "this change would destroy "+describeDestruction(preview.RetentionEffect)); err != nil {
			return err
		}
	}
	if preview.NeedsCompliance {
		if client, err = c.clientAs(protocol.RoleCompliance); err != nil {
			return err
		}
	}
	settings, err := bounded(ctx, func(ctx context.Context) (protocol.RetentionSettings, error) {
		return client.ChangeRetention(ctx, change)
	})
	if err != nil {
		return err
	}
	preview.Terms = settings.Terms
	return c.print(streams, preview, "The next pass will also", "Saved.")
}

func (c *retentionSetCommand) print(streams console, preview protocol.RetentionPreview, lead, outcome string) error {
	if c.JSON {
		return printJSON(streams, preview)
	}
	_, err := fmt.Fprintf(streams.out, "%s\n%s %s.\n%s\n", c.describe(preview.Terms), lead, describeEffect(preview.RetentionEffect), outcome)
	return err
}

func describeExtent(extent protocol.Extent, partial bool) string {
	amount := amountOf(extent.Messages, "message")
	if extent.Messages > 0 {
		amount += " in " + amountOf(extent.Channels, "channel")
	}
	if partial {
		return "at least " + amount
	}
	return amount
}

func describeDestruction(effect protocol.RetentionEffect) string {
	amount := describeExtent(effect.Destroy, effect.Partial)
	if len(effect.Holds) == 0 {
		return amount
	}
	return fmt.Sprintf("%s (holds keep some, unseen, until their release: %s)", amount, chat.Sanitize(strings.Join(effect.Holds, ", ")))
}

func describeEffect(effect protocol.RetentionEffect) string {
	return fmt.Sprintf("move %s, and destroy %s", describeExtent(effect.Move, effect.Partial), describeDestruction(effect))
}

type retentionShowCommand struct {
	levelFlags
	connectionFlags
}

func (c *retentionShowCommand) Run(ctx context.Context, streams console) error {
	client, err := c.clientAs(protocol.RoleAdmin)
	if err != nil {
		return err
	}
	settings, err := bounded(ctx, func(ctx context.Context) (protocol.RetentionSettings, error) { return client.Retention(ctx, c.query()) })
	if err != nil {
		return err
	}
	storage, err := bounded(ctx, client.Storage)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(streams, struct {
			protocol.RetentionSettings
			Storage protocol.StorageReport `json:"storage"`
		}{settings, storage})
	}
	table := newTextTable(streams.out)
	fmt.Fprintf(table, "%s\n\n", c.describe(settings.Terms))
	table.row("SET FOR", "COLD-AFTER", "KEEP-AT-LEAST", "DELETE-AFTER")
	row := func(level string, set protocol.Retention) {
		cells := []any{level, "", "", ""}
		for i, length := range [...]*protocol.Duration{set.ColdAfter, set.KeepAtLeast, set.DeleteAfter} {
			if length != nil {
				cells[i+1] = inYears(*length)
			}
		}
		table.row(cells...)
	}
	row("workspace", settings.Workspace)
	for _, kind := range slices.Sorted(maps.Keys(settings.Kinds)) {
		row("kind "+string(kind), settings.Kinds[kind])
	}
	for _, id := range slices.Sorted(maps.Keys(settings.Channels)) {
		row("channel "+id, settings.Channels[id])
	}
	printStorage(table, storage)
	return table.Flush()
}

func printStorage(table textTable, storage protocol.StorageReport) {
	fmt.Fprintln(table)
	table.row("REGION", "TIER", "MESSAGES", "SIZE")
	for _, r := range storage.Regions {
		table.row(r.Region, "hot", humanize.Comma(r.Hot.Messages), humanize.IBytes(uint64(max(r.Hot.Bytes, 0))))
		table.row(r.Region, "cold", humanize.Comma(r.Cold.Messages), humanize.IBytes(uint64(max(r.Cold.Bytes, 0))))
	}
	fmt.Fprintln(table)
	for _, r := range storage.Regions {
		table.row(fmt.Sprintf("Due in %s: %s.", r.Region, describeEffect(r.Due)))
	}
	for _, name := range storage.MissingRegions {
		table.row("Region " + name + " did not answer.")
	}
}
