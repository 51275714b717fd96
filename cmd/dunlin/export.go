package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
	"github.com/dunlin-im/dunlin/tiering/export/manifest"
)

type exportCommand struct {
	Format string `env:"-" placeholder:"FORMAT" help:"jsonl, csv, parquet, rsmf or html."`
	Hold   string `env:"-" placeholder:"MATTER" help:"What this hold covers."`
	scopeFlags
	AccessRequest bool   `env:"-" help:"Only the one --user's own data, and nobody else's messages."`
	ID            string `env:"-" help:"Download this export, which was started earlier, and start none."`
	Keep          bool   `env:"-" help:"Leave the servers their copy, which they then keep for 7 days."`
	destinationFlags
	connectionFlags
}

func (c *exportCommand) Help() string {
	return `It needs the compliance role. With no --hold, --user or --channel it covers the workspace. Users and channels add up.

The servers do the work, and take it up again after a restart. Stopping this command stops nothing: --id downloads the export later.`
}

func (c *exportCommand) request() (protocol.ExportRequest, error) {
	scope, err := c.scope()
	request := protocol.ExportRequest{
		Format: protocol.ExportFormat(strings.ToLower(c.Format)), Hold: c.Hold, Scope: scope, AccessRequest: c.AccessRequest, TimeZone: c.TimeZone,
	}
	switch {
	case c.ID == "" && c.Format == "":
		return request, errors.New("give --format: jsonl, csv, parquet, rsmf or html")
	case c.ID == "":
		return request, cmp.Or(err, request.Validate())
	case c.Format+c.Hold+c.From+c.To != "" || len(c.Users)+len(c.Channels) > 0 || c.AccessRequest:
		return request, errors.New("an export keeps the format and scope that it was started with: give --id without them")
	}
	return request, nil
}

func (c *exportCommand) Run(ctx context.Context, streams console) error {
	request, err := c.request()
	if err != nil {
		return err
	}
	client, err := c.clientAs(protocol.RoleCompliance)
	if err != nil {
		return err
	}
	fetch, release, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer release()
	id := c.ID
	if id == "" {
		started, err := bounded(ctx, func(ctx context.Context) (protocol.Export, error) { return client.CreateExport(ctx, request) })
		if err != nil {
			return err
		}
		id = started.ID
	}
	export, err := followJob(ctx, streams, func(ctx context.Context) (protocol.Export, error) { return client.Export(ctx, id) },
		func(e protocol.Export) protocol.Job { return e.Job })
	if !export.Downloadable {
		return fmt.Errorf("export %s: %w", id, err)
	}
	return c.download(ctx, streams, client, id, fetch)
}

func (c *exportCommand) download(ctx context.Context, streams console, client *dunlin.Client, id string, fetch manifest.Fetch) error {
	bar := progressBar{streams: streams}
	fetch.Report = bar.draw
	fetch.Download = func(ctx context.Context, part string) (io.ReadCloser, error) {
		return client.DownloadExport(ctx, id, part)
	}
	m, err := fetch.Run(ctx)
	if bar.clear(); err != nil {
		return fmt.Errorf("%w; to try again, empty %s and give --id %s", err, c.Out, id)
	}
	if err := printManifest(streams, c.JSON, "Exported to "+c.Out, m); err != nil {
		return err
	}
	if m.Counts.Events == 0 && !m.All {
		fmt.Fprintln(streams.err, "No event matched. Users and channels are named by their ids, in the same letter case.")
	}
	if !c.Keep {
		_, err = bounded(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, client.DeleteExport(ctx, id) })
	}
	if err != nil {
		err = fmt.Errorf("the export was downloaded, but the servers still have their copy: %w", err)
	}
	return errors.Join(manifest.CheckComplete(m), err)
}
