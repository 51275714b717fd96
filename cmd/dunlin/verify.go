package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/internal/dates"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/export/manifest"
)

type verifyCommand struct {
	Dir  string  `arg:"" help:"An export's folder."`
	Key  *string `env:"-" placeholder:"FINGERPRINT" help:"Fail unless the export is signed by the key with this fingerprint."`
	JSON bool    `env:"-" help:"Print the manifest as JSON."`
}

func (c *verifyCommand) Help() string {
	return "It needs no server, and fails if any file was changed, added or removed, or if the export lacks something that could not be read."
}

func (c *verifyCommand) Run(_ context.Context, streams console) error {
	var fingerprint string
	if c.Key != nil {
		fingerprint = strings.NewReplacer(":", "", " ", "").Replace(strings.ToLower(strings.TrimSpace(*c.Key)))
		if !regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString(fingerprint) {
			return errors.New("--key must be a key's fingerprint: 64 hexadecimal digits")
		}
	}
	if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder; if it is a zip, unpack it first", c.Dir)
	}
	m, err := manifest.Verify(os.DirFS(c.Dir), fingerprint)
	if err != nil && !errors.Is(err, manifest.ErrIncomplete) {
		return fmt.Errorf("%s does not verify: %s", c.Dir, strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return errors.Join(err, printManifest(streams, c.JSON, "No file was changed, added or removed in "+c.Dir, m))
}

func printManifest(streams console, asJSON bool, headline string, m *protocol.Manifest) error {
	if asJSON {
		return printJSON(streams, m)
	}
	zone, err := dates.Zone("the export's time zone", m.TimeZone)
	if err != nil {
		return err
	}
	at := func(ts protocol.TS) string { return ts.Time().In(zone).Format(time.RFC3339) }
	dates, n := "all", m.Counts
	switch {
	case m.From != 0 && m.To != 0:
		dates = at(m.From) + " to " + at(m.To)
	case m.From != 0:
		dates = "from " + at(m.From)
	case m.To != 0:
		dates = "to " + at(m.To)
	}
	_, err = fmt.Fprintf(streams.out, `%s
  export     %s, %s, of the workspace %s
  as of      %s (%s)
  dates      %s
  events     %s, of which %s messages, in %s channels
  files      %s, of which %s attachments; %s
  destroyed  %s events in the dates had expired or been erased
  signed by  %s
`, chat.Sanitize(headline), chat.Sanitize(m.ID), chat.Sanitize(string(m.Format)), chat.Sanitize(m.Workspace), at(m.AsOf), chat.Sanitize(m.TimeZone), dates,
		humanize.Comma(n.Events), humanize.Comma(n.Messages), humanize.Comma(n.Channels),
		humanize.Comma(n.Files), humanize.Comma(n.Attachments), humanize.Bytes(uint64(n.Bytes)), humanize.Comma(n.Destroyed), m.Key.Fingerprint)
	return err
}
