package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/blevesearch/bleve/v2"

	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/core/search/bleveindex"
	"github.com/dunlin-im/dunlin/core/search/searchtest"
)

// batchMessages is how many messages either way of indexing makes durable at once.
const batchMessages = 2000

func compareIndexing(ctx context.Context, lines []searchtest.Line, out io.Writer) error {
	fmt.Fprint(out, "\n| indexing | messages a second | per CPU-second | MB on disk |\n| --- | ---: | ---: | ---: |\n")
	for _, way := range []struct {
		name  string
		index func(context.Context, string, []searchtest.Line) error
	}{{"Dunlin, with channel, author and time", indexWithDunlin}, {"Bleve's default mapping, the text alone", indexWithDefaults}} {
		dir, err := os.MkdirTemp("", "dunlin-bench-")
		if err != nil {
			return err
		}
		runtime.GC()
		began := time.Now()
		cpuBefore, beforeErr := measure.CPUTime(os.Getpid())
		err = way.index(ctx, dir, lines)
		cpuAfter, afterErr := measure.CPUTime(os.Getpid())
		took := time.Since(began)
		size, sizeErr := folderSize(dir)
		if err := errors.Join(beforeErr, err, afterErr, sizeErr, os.RemoveAll(dir)); err != nil {
			return err
		}
		count := float64(len(lines))
		fmt.Fprintf(out, "| %s | %.0f | %.0f | %d |\n", way.name, count/took.Seconds(), count/(cpuAfter-cpuBefore).Seconds(), size>>20)
	}
	return nil
}

func indexWithDunlin(ctx context.Context, dir string, lines []searchtest.Line) error {
	engine := bleveindex.New(dir, slog.Default())
	err := engine.Create(ctx, 1)
	for batch := range slices.Chunk(searchtest.Documents(lines), batchMessages) {
		if err == nil {
			err = engine.Write(ctx, 1, batch)
		}
	}
	return errors.Join(err, engine.Close())
}

func indexWithDefaults(ctx context.Context, dir string, lines []searchtest.Line) error {
	index, err := bleve.New(filepath.Join(dir, "index"), bleve.NewIndexMapping())
	if err != nil {
		return err
	}
	for first := 0; first < len(lines) && err == nil; first += batchMessages {
		batch := index.NewBatch()
		for i := first; i < min(first+batchMessages, len(lines)); i++ {
			err = errors.Join(err, batch.Index(strconv.Itoa(i), struct{ Text string }{lines[i].Text}))
		}
		err = errors.Join(err, index.Batch(batch), ctx.Err())
	}
	return errors.Join(err, index.Close())
}

func folderSize(dir string) (size int64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size, err
}
