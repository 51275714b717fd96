package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// keptHeadFlags go with [connectionFlags].
type keptHeadFlags struct {
	Head string `env:"-" placeholder:"SEQ:HASH" help:"A head that you kept earlier. The check fails unless the log still has it."`
}

func (f keptHeadFlags) kept() (protocol.AuditHead, error) {
	if f.Head == "" {
		return protocol.AuditHead{}, nil
	}
	return protocol.ParseAuditHead(f.Head)
}

func (f keptHeadFlags) report(streams console, checked dunlin.AuditRange, asJSON bool) error {
	if asJSON {
		return printJSON(streams, checked)
	}
	fmt.Fprintf(streams.out, "Entries %d to %d are an unbroken chain.\n", checked.FirstSeq, checked.Head.Seq)
	if f.Head == "" {
		fmt.Fprintln(streams.out, "Without --head, that does not show that its end was not cut off, or all of it rewritten.")
	} else {
		fmt.Fprintln(streams.out, "It agrees with the head that you kept.")
	}
	_, err := fmt.Fprintf(streams.out, "Keep this for next time: --head %s\n", checked.Head)
	return err
}

type auditExportCommand struct {
	Out     string `required:"" env:"-" placeholder:"FILE" help:"The file to write. It must not exist."`
	OnlyNew bool   `env:"-" help:"Only the entries after --head."`
	keptHeadFlags
	connectionFlags
}

func (c *auditExportCommand) Help() string {
	return `It needs the compliance role. The export is checked as it arrives, and the file appears only if it is whole. For some entries only, use "dunlin audit --all --json" with its filters.`
}

func (c *auditExportCommand) Run(ctx context.Context, streams console) error {
	kept, err := c.kept()
	if err != nil {
		return err
	}
	if c.OnlyNew && c.Head == "" {
		return errors.New("--only-new needs --head, as the last export printed it")
	}
	if _, err := os.Lstat(c.Out); err == nil {
		return fmt.Errorf("%s exists, and an export never replaces a file", c.Out)
	}
	client, err := c.clientAs(protocol.RoleCompliance)
	if err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(c.Out), ".audit-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", c.Out, errors.Unwrap(err))
	}
	defer os.Remove(partial.Name())
	checked, err := client.ExportAudit(ctx, partial, kept, c.OnlyNew)
	if err = errors.Join(err, partial.Sync(), partial.Close()); err == nil {
		err = os.Rename(partial.Name(), c.Out)
	}
	if err != nil {
		return err
	}
	return c.report(streams, checked, c.JSON)
}

type auditVerifyCommand struct {
	File string `arg:"" optional:"" help:"An export, which needs no server. Without one, the server's log is checked."`
	keptHeadFlags
	connectionFlags
}

func (c *auditVerifyCommand) Run(ctx context.Context, streams console) error {
	kept, err := c.kept()
	if err != nil {
		return err
	}
	checked, err := c.verify(ctx, kept)
	if err != nil {
		return err
	}
	return c.report(streams, checked, c.JSON)
}

func (c *auditVerifyCommand) verify(ctx context.Context, kept protocol.AuditHead) (dunlin.AuditRange, error) {
	if c.File == "" {
		client, err := c.clientAs(protocol.RoleCompliance)
		if err != nil {
			return dunlin.AuditRange{}, err
		}
		return client.ExportAudit(ctx, io.Discard, kept, false)
	}
	file, err := os.Open(c.File)
	if err != nil {
		return dunlin.AuditRange{}, err
	}
	defer file.Close()
	return dunlin.VerifyAudit(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), kept)
}
