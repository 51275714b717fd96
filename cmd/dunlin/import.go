package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// shownExamples is how many of a note's examples are printed for people.
const shownExamples = 5

type importCommand struct {
	Slack  importSlackCommand  `cmd:"" help:"Import a Slack export, and return when done."`
	List   importListCommand   `cmd:"" help:"List the imports, newest first."`
	Show   importShowCommand   `cmd:"" help:"Wait for an import, and print its report."`
	Cancel importCancelCommand `cmd:"" help:"Stop an import. What it has imported stays."`
}

type importSlackCommand struct {
	Export        string `arg:"" name:"zip-or-dir" help:"The export, on this machine."`
	UserMap       string `env:"-" placeholder:"CSV" help:"Two columns: a Slack user's id, email or handle, and their id here. Others keep Slack's id."`
	DownloadFiles bool   `env:"-" help:"Have the server fetch the files that the export has only links to. A later import cannot add them."`
	connectionFlags
}

func (c *importSlackCommand) Help() string {
	return `It needs an admin. Repeating an import changes nothing, and a later export adds what is new.

Once the export is uploaded the server does the work, and takes it up again after a restart. Stopping this command then stops nothing.`
}

func (c *importSlackCommand) Run(ctx context.Context, streams console) (err error) {
	options := dunlin.ImportOptions{DownloadFiles: c.DownloadFiles}
	if c.UserMap != "" {
		if options.UserMap, err = os.ReadFile(c.UserMap); err != nil {
			return err
		}
	}
	archive, size, err := openAsZip(c.Export)
	if err != nil {
		return err
	}
	defer archive.Close()
	client, err := c.clientAs(protocol.RoleAdmin)
	if err != nil {
		return err
	}
	bar := progressBar{streams: streams}
	options.Progress = func(stored int64) { bar.draw(protocol.Progress{Stage: "uploading bytes", Done: stored, Total: size}) }
	started, err := client.ImportSlack(ctx, archive, options)
	if bar.clear(); err != nil {
		return err
	}
	return (&importShowCommand{started.ID, c.connectionFlags}).follow(ctx, streams, client)
}

type importShowCommand struct {
	ID string `arg:"" help:"The import."`
	connectionFlags
}

func (c *importShowCommand) Run(ctx context.Context, streams console) error {
	client, err := c.clientAs(protocol.RoleAdmin)
	if err != nil {
		return err
	}
	return c.follow(ctx, streams, client)
}

func (c *importShowCommand) follow(ctx context.Context, streams console, client *dunlin.Client) error {
	poll := func(ctx context.Context) (protocol.Import, error) { return client.Import(ctx, c.ID) }
	ended, err := followJob(ctx, streams, poll, func(i protocol.Import) protocol.Job { return i.Job })
	switch {
	case ctx.Err() != nil:
		fmt.Fprintf(streams.err, "The import goes on. Follow it with \"dunlin import show %s\", or stop it with \"dunlin import cancel %[1]s\".\n", chat.Sanitize(c.ID))
	case c.JSON && ended.ID != "":
		err = errors.Join(err, printJSON(streams, ended))
	case err == nil && ended.Report != nil:
		fmt.Fprint(streams.out, describeImport(ended.Report))
	}
	return err
}

func describeImport(r *protocol.ImportReport) string {
	var lines strings.Builder
	lines.WriteString("Imported:\n")
	for _, row := range []struct {
		count int64
		what  string
	}{
		{r.Channels, "public channels"}, {r.PrivateChannels, "private channels"}, {r.DMs, "DMs"}, {r.Groups, "groups"}, {r.Users, "profiles"}, {r.Members, "members"},
		{r.Messages, "messages"}, {r.Replies, "replies"}, {r.Edits, "later edits"}, {r.Reactions, "reactions"}, {r.Pins, "pins"}, {r.Files, "files"},
	} {
		fmt.Fprintf(&lines, "%12s  %s\n", humanize.Comma(row.count), row.what)
	}
	if r.AlreadyImported > 0 {
		fmt.Fprintf(&lines, "Already imported:\n%12s  messages and replies\n", humanize.Comma(r.AlreadyImported))
	}
	describe := func(title string, notes []protocol.ImportNote) {
		for _, note := range notes {
			fmt.Fprintf(&lines, "%s%12s  %s\n", title, humanize.Comma(note.Count), chat.Sanitize(note.Detail))
			for _, where := range note.Examples[:min(len(note.Examples), shownExamples)] {
				fmt.Fprintf(&lines, "%16s%s\n", "", chat.Sanitize(strings.Join(strings.Fields(where), " ")))
			}
			title = ""
		}
	}
	describe("Skipped:\n", r.Skipped)
	describe("Adjusted:\n", r.Adjusted)
	return lines.String()
}

type importListCommand struct{ connectionFlags }

func (c *importListCommand) Run(ctx context.Context, streams console) error {
	client, err := c.clientAs(protocol.RoleAdmin)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	for one, err := range client.Imports(ctx) {
		if err == nil {
			err = printImportLine(streams, c.JSON, one)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func printImportLine(streams console, asJSON bool, i protocol.Import) error {
	if asJSON {
		return printJSON(streams, i)
	}
	_, err := fmt.Fprintln(streams.out, chat.Sanitize(fmt.Sprintf("%s  %s  %-9s  %s", i.ID, i.CreatedTS.Time().Format(time.DateTime), i.State, i.CreatedBy)))
	return err
}

type importCancelCommand struct {
	ID string `arg:"" help:"The import."`
	connectionFlags
}

func (c *importCancelCommand) Run(ctx context.Context, streams console) error {
	client, err := c.clientAs(protocol.RoleAdmin)
	if err != nil {
		return err
	}
	cancelled, err := bounded(ctx, func(ctx context.Context) (protocol.Import, error) { return client.CancelImport(ctx, c.ID) })
	if err != nil {
		return err
	}
	return printImportLine(streams, c.JSON, cancelled)
}
