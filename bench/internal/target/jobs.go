package target

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// The wait between looks at a job starts at firstPoll, and grows by that up to longestPoll.
const firstPoll, longestPoll = 5 * time.Millisecond, 50 * time.Millisecond

// awaitJob calls look, which updates job, until that has ended, which it must do well.
func awaitJob(ctx context.Context, job *protocol.Job, err error, look func(id string) error) error {
	for wait := firstPoll; err == nil && job.State.Active(); wait = min(wait+firstPoll, longestPoll) {
		if err = command.Sleep(ctx, wait); err == nil {
			err = look(job.ID)
		}
	}
	if err == nil && job.State != protocol.JobDone {
		err = fmt.Errorf("job %s is %s: %w", job.ID, job.State, job.Error)
	}
	return err
}

// Import imports copies of a corpus as a Slack export, and checks that none of it is left out.
// It returns the archive's size, and how long that took from the start of its upload.
func Import(ctx context.Context, admin *dunlin.Client, corpus slacktest.Corpus, copies int) (size int64, took time.Duration, _ error) {
	archive, err := os.CreateTemp("", "dunlin-export-")
	if err != nil {
		return 0, 0, err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()
	writeErr := corpus.WriteExport(archive, copies)
	size, seekErr := archive.Seek(0, io.SeekCurrent)
	if err := errors.Join(writeErr, seekErr); err != nil {
		return 0, 0, err
	}
	began := time.Now()
	job, err := admin.ImportSlack(ctx, io.NewSectionReader(archive, 0, size), dunlin.ImportOptions{})
	err = awaitJob(ctx, &job.Job, err, func(id string) (err error) {
		job, err = admin.Import(ctx, id)
		return err
	})
	if want := int64(copies * corpus.Messages()); err == nil && job.Report.Messages+job.Report.Replies != want {
		err = fmt.Errorf("the import of %d messages has the report %+v", want, job.Report)
	}
	return size, time.Since(began), err
}

// Tier runs a tiering pass to its end.
func Tier(ctx context.Context, admin *dunlin.Client) (protocol.TieringRun, error) {
	job, err := admin.StartTieringRun(ctx)
	err = awaitJob(ctx, &job.Job, err, func(id string) (err error) {
		job, err = admin.TieringRun(ctx, id)
		return err
	})
	return job, err
}

// Export runs an export of the whole workspace to its end.
func Export(ctx context.Context, counsel *dunlin.Client, format protocol.ExportFormat) (protocol.Export, error) {
	job, err := counsel.CreateExport(ctx, protocol.ExportRequest{Format: format})
	err = awaitJob(ctx, &job.Job, err, func(id string) (err error) {
		job, err = counsel.Export(ctx, id)
		return err
	})
	return job, err
}

// Erase runs a user's erasure to its end.
func Erase(ctx context.Context, counsel *dunlin.Client, user string) (protocol.Erasure, error) {
	job, err := counsel.CreateErasure(ctx, protocol.ErasureRequest{UserID: user, Confirm: true})
	err = awaitJob(ctx, &job.Job, err, func(id string) (err error) {
		job, err = counsel.Erasure(ctx, id)
		return err
	})
	return job, err
}
