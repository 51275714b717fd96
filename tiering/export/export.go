// Package export writes compliance exports: each region's share as a chain of parts, which
// are folders of files with a manifest, in the region's object storage.
//
// Invariant: every seq of every channel that the scope touches is in one range of one part's
// manifest, as exported or with the reason why not. A part counts only once the job's
// checkpoint has its hash, so a restart or a second worker neither repeats nor loses an event.
package export

import (
	"cmp"
	"context"
	"time"

	"github.com/dunlin-im/dunlin/core/exports"
	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/export/csv"
	"github.com/dunlin-im/dunlin/tiering/export/html"
	"github.com/dunlin-im/dunlin/tiering/export/jsonl"
	"github.com/dunlin-im/dunlin/tiering/export/parquet"
	"github.com/dunlin-im/dunlin/tiering/export/record"
	"github.com/dunlin-im/dunlin/tiering/export/rsmf"
)

const (
	sweepInterval = 10 * time.Minute
	// parallel lets a small export pass a large one.
	parallel     = 2
	purgeTimeout = 10 * time.Second
)

// Limits say where a part ends. It goes a little past the one that it reaches. Zero takes the default.
type Limits struct {
	Events, Bytes int64
	// Channels and Entries bound its manifest: the latter its ranges, files and missing attachments.
	Channels, Entries int
}

// orDefaults keeps a table within a spreadsheet's rows, and the work that a restart repeats to seconds.
func (l Limits) orDefaults() Limits {
	return Limits{cmp.Or(l.Events, 250_000), cmp.Or(l.Bytes, 256<<20), cmp.Or(l.Channels, 2000), cmp.Or(l.Entries, 50_000)}
}

// Exporter does a region's share of exports.
type Exporter struct {
	Region *region.Region
	// Name is that of [jobs.Worker].
	Name   string
	Limits Limits
}

// Run does exports, and deletes those that have expired, until ctx ends.
func (e Exporter) Run(ctx context.Context) {
	e.Limits = e.Limits.orDefaults()
	swept := make(chan struct{})
	go func() {
		defer close(swept)
		for ; ctx.Err() == nil; retry.Sleep(ctx, sweepInterval, nil) {
			if err := e.stored().Sweep(ctx); err != nil && ctx.Err() == nil {
				e.Region.Logger.Warn("cannot delete expired exports", "error", err)
			}
		}
	}()
	(&jobs.Worker{Queue: e.Region.Jobs, Kind: exports.Kind, Handle: e.handle, Parallel: parallel, Name: e.Name, Logger: e.Region.Logger}).Run(ctx)
	<-swept
}

func (e Exporter) stored() exports.Service { return exports.Service{Region: e.Region} }

func (e Exporter) handle(ctx context.Context, run *jobs.Run) (any, error) {
	j, err := e.newJob(run)
	if err == nil {
		err = j.run(ctx)
	}
	if err != nil {
		e.purgeIfUnwanted(ctx, run)
		return nil, err
	}
	if lost := j.at.Written.Counts.Unreadable; lost > 0 {
		failure := protocol.Errorf(protocol.CodeColdDamaged, "%d events or attachments could not be read; the export's manifest lists them", lost)
		failure.RetryAfterMS = 0
		return j.at.Written, failure
	}
	return j.at.Written, nil
}

// purgeIfUnwanted deletes what an export that has been cancelled or deleted wrote. If it
// cannot, a sweep will.
func (e Exporter) purgeIfUnwanted(ctx context.Context, run *jobs.Run) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), purgeTimeout)
	defer cancel()
	parts, err := e.Region.Jobs.Get(ctx, run.Workspace, exports.Kind, []string{run.Region}, run.ID)
	if protocol.HasCode(err, protocol.CodeNotFound) || (err == nil && parts[0].State == protocol.JobCancelled) {
		_ = e.stored().Purge(ctx, run.ID)
	}
}

func writerOf(format protocol.ExportFormat) func(record.Part) record.Writer {
	return map[protocol.ExportFormat]func(record.Part) record.Writer{
		protocol.FormatJSONL: jsonl.New, protocol.FormatCSV: csv.New, protocol.FormatParquet: parquet.New,
		protocol.FormatRSMF: rsmf.New, protocol.FormatHTML: html.New,
	}[format]
}
