package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/dunlin-im/dunlin/core/backup"
	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/tiering/erasure"
)

// restoreReport is what a restore did.
type restoreReport struct {
	Backup backup.Manifest `json:"backup"`
	// Ledger is where the LedgerEntries since the backup were read, or empty if they were not.
	Ledger           string            `json:"ledger,omitzero"`
	LedgerEntries    uint64            `json:"ledger_entries"`
	Erasures         []erasure.Outcome `json:"erasures"`
	CancelledImports []string          `json:"cancelled_imports"`
}

type reportText struct{ strings.Builder }

func (t *reportText) line(format string, args ...any) {
	t.WriteString(chat.Sanitize(fmt.Sprintf(format, args...)) + "\n")
}

// describe tells of the ledger, and what came of it. counted says which entries were.
func (r *restoreReport) describe(text *reportText, flags ledgerFlags, counted string) error {
	if flags.WithoutLedger {
		text.line("The ledger was not read: repeat the holds, changes of retention and erasures made since the backup.")
	} else {
		text.line("The ledger in %s has %s %s.", r.Ledger, english.Plural(int(r.LedgerEntries), "entry", "entries"), counted)
	}
	for _, outcome := range r.Erasures {
		text.line("")
		text.line("In workspace %s:", outcome.Workspace)
		if err := printErasure(text, outcome.Erasure); err != nil {
			return err
		}
	}
	for _, id := range r.CancelledImports {
		text.line("Import %s was under way, and is cancelled, since it could bring back what was erased.", id)
	}
	return nil
}

func (r *restoration) print(streams console) error {
	r.report.Backup = r.backup.Manifest
	if r.report.Backup.Index = nil; r.JSON {
		return printJSON(streams, r.report)
	}
	var text reportText
	line := text.line
	if r.Check {
		line("The backup is whole: %s.", describeBackup(&r.backup.Manifest))
	} else {
		line("Restored into %s: %s.", r.Data, describeBackup(&r.backup.Manifest))
	}
	if err := r.report.describe(&text, r.ledgerFlags, "since then"); err != nil {
		return err
	}
	if !r.Check {
		line("")
		r.advise(line)
	}
	_, err := fmt.Fprint(streams.out, text.String())
	return err
}

func (r *restoration) advise(line func(format string, args ...any)) {
	command := "dunlin serve"
	if r.Data != defaultData {
		command += " --data " + strconv.Quote(string(r.Data))
	}
	if r.S3Bucket != "" {
		command += " --s3-bucket " + r.S3Bucket
	}
	if isS3(r.report.Ledger) && !r.Rehearsal {
		command += " --ledger " + r.report.Ledger
	}
	line("Start it with the old server's other settings: %s", command)
	if !r.WithoutLedger && !r.Rehearsal {
		line("It goes on writing that ledger, so the old server must stay stopped.")
	}
	if r.backup.Bucket != "" && r.S3Bucket == "" {
		line("Leave out --s3-bucket: files and cold history are now in the data folder, not in %s.", r.backup.Bucket)
	}
	if r.backup.OwnSecret {
		line("The old server was given its token secret, which is not in the backup: set DUNLIN_TOKEN_SECRET again.")
	}
}
