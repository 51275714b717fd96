package main

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/internal/datadir"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}

// compactedSize measures a store that no server has open, without its log or what has been deleted.
func compactedSize(ctx context.Context, data datadir.Dir, size *int64) error {
	options := &pebble.Options{Logger: quiet{pebble.DefaultLogger}}
	options.Levels[0].BlockSize = 16 << 10 // as the server has it
	db, err := pebble.Open(data.Store(), options)
	if err != nil {
		return err
	}
	err = db.Compact(ctx, nil, []byte{0xff}, false)
	*size = db.Metrics().Total().TablesSize
	return errors.Join(err, db.Close())
}

// reads is what reading a stopped server's cold history in this process shows.
type reads struct {
	gzipped, pageReads, pageBytes int64
	scanCPU                       time.Duration
}

// meter counts reads.
type meter struct {
	objectstore.Store
	reads, bytes atomic.Int64
}

func (m *meter) Read(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	m.reads.Add(1)
	m.bytes.Add(length)
	return m.Store.Read(ctx, key, offset, length)
}

// counter is a writer that only counts.
type counter struct{ bytes *int64 }

func (c counter) Write(content []byte) (int, error) {
	*c.bytes += int64(len(content))
	return len(content), nil
}

var reader = channel.Caller{Identity: protocol.Identity{Workspace: protocol.DefaultWorkspace, User: "reader"}, Settings: new(protocol.DefaultSettings())}

func (r *reads) read(ctx context.Context, data datadir.Dir, channels iter.Seq[slacktest.Channel]) (err error) {
	logger := slog.New(slog.DiscardHandler)
	folder, err := objectstore.OpenFolder(data.Objects())
	if err != nil {
		return err
	}
	disk, err := pebblestore.Open(data.Store(), pebblestore.Options{Logger: logger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.Close()) }()
	objects := &meter{Store: folder}
	archive := parquetv1.NewArchive(objects, 0, logger)
	running, err := core.Open(ctx, core.Config{Store: disk, Archive: archive, Logger: logger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.Close(ctx)) }()
	service, lines := running.Region().Chat, gzip.NewWriter(counter{&r.gzipped})
	before, err := measure.CPUTime(os.Getpid())
	for c := range channels {
		err = errors.Join(err, scan(ctx, service, c.ID))
	}
	after, cpuErr := measure.CPUTime(os.Getpid())
	r.scanCPU, err = after-before, errors.Join(err, cpuErr)
	for c := range channels {
		if err == nil {
			err = errors.Join(writeLines(ctx, service, c.ID, lines), r.readPages(ctx, service, archive, objects, c.ID))
		}
	}
	return errors.Join(err, lines.Close())
}

// scan reads a channel as an export does.
func scan(ctx context.Context, service *chat.Service, id string) error {
	view, err := service.View(ctx, reader, id)
	for left := (store.Range{From: 1}); err == nil && left.From <= view.Head.Seq; {
		left.Through, left.Limit, left.MaxBytes = view.Head.Seq, 4096, protocol.MaxPageBytes
		_, err = service.History(view).Stored(ctx, &left)
	}
	return err
}

// writeLines writes a channel's events as the socket sends them.
func writeLines(ctx context.Context, service *chat.Service, id string, to io.Writer) error {
	for after, more := uint64(0), true; more; {
		page, err := service.Events(ctx, reader, id, after, chat.Page{Limit: protocol.MaxPageItems})
		var lines []byte
		for i := 0; err == nil && i < len(page.Events); i++ {
			after = page.Events[i].Seq
			lines, err = protocol.AppendFrame(lines, &page.Events[i])
		}
		if err == nil {
			_, err = to.Write(lines)
		}
		if err != nil {
			return err
		}
		more = page.HasMore
	}
	return nil
}

// readPages reads each page of a channel's history with nothing cached but its files' footers.
func (r *reads) readPages(ctx context.Context, service *chat.Service, archive *parquetv1.Archive, objects *meter, id string) error {
	view, err := service.View(ctx, reader, id)
	if err != nil {
		return err
	}
	segments, err := service.History(view).Segments(ctx, 1, protocol.MaxPageItems)
	for page := (chat.Page{Limit: 50}); ; {
		for _, segment := range segments {
			archive.Forget(segment.File.Key)
			_, footerErr := archive.ColdEventsAt(ctx, view.ID, segment.File, nil)
			err = errors.Join(err, footerErr)
		}
		objects.reads.Store(0)
		objects.bytes.Store(0)
		got, pageErr := service.Messages(ctx, reader, id, chat.Window{}, page)
		r.pageReads, r.pageBytes = max(r.pageReads, objects.reads.Load()), max(r.pageBytes, objects.bytes.Load())
		if err = errors.Join(err, pageErr); err != nil || !got.HasMore {
			return err
		}
		page.Cursor = got.NextCursor
	}
}
