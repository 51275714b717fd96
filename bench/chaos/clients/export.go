package clients

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io/fs"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/protocol"
)

// export records each channel's whole log.
func (t *turn) export(ctx context.Context) error {
	job, archive, err := t.fetchExport(ctx)
	for protocol.HasCode(err, protocol.CodeNotFound) { // an erasure that was still at work deleted it
		job, archive, err = t.fetchExport(ctx)
	}
	if err != nil {
		return fmt.Errorf("export: %w", err)
	}
	if job.State != protocol.JobDone {
		t.complain(ctx, fmt.Errorf("the export is %s: %w", job.State, job.Error))
	}
	logs, err := readExport(archive)
	for id, items := range logs {
		t.finish(&history.Call{Op: history.Export, Channel: id, Began: t.record.Now(), Items: items}, nil)
	}
	return err
}

func (t *turn) fetchExport(ctx context.Context) (job protocol.Export, archive []byte, err error) {
	call := history.Call{Op: history.Other, Text: "export"}
	job, err = insist[protocol.Export](ctx, t, call, post(counsel, protocol.ExportsPath, protocol.ExportRequest{Format: protocol.FormatJSONL}), nil)
	for err == nil && job.State.Active() {
		if err = command.Sleep(ctx, jobPoll); err == nil {
			job, err = insist[protocol.Export](ctx, t, call, get(counsel, "%s/%s", protocol.ExportsPath, job.ID), nil)
		}
	}
	if err == nil {
		archive, err = insist[[]byte](ctx, t, call, get(counsel, "%s/%s/download", protocol.ExportsPath, job.ID), nil)
	}
	return job, archive, err
}

// readExport returns each channel's events. A row names their fields as the socket does.
func readExport(archive []byte) (map[string][]history.Item, error) {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, fmt.Errorf("open the export: %w", err)
	}
	tables, _ := fs.Glob(files, "*/events.jsonl") // the pattern is well formed
	logs := map[string][]history.Item{}
	for _, name := range tables {
		table, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(table) {
			var event protocol.Event
			if err := protocol.Unmarshal(line, &event); err != nil {
				return nil, fmt.Errorf("read %s: %w", name, err)
			}
			logs[event.ChannelID] = append(logs[event.ChannelID], history.OfEvent(&event))
		}
	}
	return logs, nil
}
