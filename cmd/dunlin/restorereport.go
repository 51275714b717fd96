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

func (r *restoration) print(streams console) error {
	r.report.Backup = r.backup.Manifest
	if r.report.Backup.Index = nil; r.JSON {
		return printJSON(streams, r.report)
	}
	var text strings.Builder
	line := func(format string, args ...any) { text.WriteString(chat.Sanitize(fmt.Sprintf(format, args...)) + "\n") }
	if r.Check {
		line("The backup is whole: %s.", describeBackup(&r.backup.Manifest))
	} else {
		line("Restored into %s: %s.", r.Data, describeBackup(&r.backup.Manifest))
	}
	if r.WithoutLedger {
		line("The ledger was not read: repeat the holds, changes of retention and erasures made since then.")
	} else {
		line("The ledger in %s has %s since then.", r.report.Ledger, english.Plural(int(r.report.LedgerEntries), "entry", "entries"))
	}
	for _, outcome := range r.report.Erasures {
		line("")
		line("In workspace %s:", outcome.Workspace)
		if err := printErasure(&text, outcome.Erasure); err != nil {
			return err
		}
	}
	for _, id := range r.report.CancelledImports {
		line("Import %s was under way, and is cancelled, since it could bring back what was erased.", id)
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
	if isS3(r.report.Ledger) {
		command += " --ledger " + r.report.Ledger
	}
	line("Start it with the old server's other settings: %s", command)
	if !r.WithoutLedger {
		line("It goes on writing that ledger, so the old server must stay stopped.")
	}
	if r.backup.Bucket != "" && r.S3Bucket == "" {
		line("Leave out --s3-bucket: files and cold history are now in the data folder, not in %s.", r.backup.Bucket)
	}
	if r.backup.OwnSecret {
		line("The old server was given its token secret, which is not in the backup: set DUNLIN_TOKEN_SECRET again.")
	}
}
