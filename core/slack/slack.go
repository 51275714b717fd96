// Package slack imports Slack exports. An archive is uploaded to its workspace's home region,
// where a job on one of the cores reads it and sends its history to the channels' owners.
//
// Invariant: each command that adds something also writes it in its channel's ledger, and
// nothing that a ledger holds is sent again. So an import may be repeated, interrupted or
// run twice at once, and what has since been deleted stays deleted.
package slack

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/files"
	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/netguard"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	jobKind jobs.Kind = "import"
	// parallelImports lets a small import pass a large one.
	parallelImports = 2
)

// Config is what a [Service] needs.
type Config struct {
	Region *region.Region
	Files  *files.Service
	// Rule says where files may be downloaded from.
	Rule netguard.Rule
	// WorkerName is that of [jobs.Worker].
	WorkerName string
}

// Service is one core's part in imports.
type Service struct {
	Config
	downloader *http.Client
}

// New returns a Service.
func New(config Config) *Service {
	s := &Service{Config: config, downloader: newDownloader(config.Rule)}
	s.Region.Peers.Handle(checkCall, s.serveCheck)
	s.Region.Peers.Handle(removeCall, s.serveRemove)
	return s
}

func (s *Service) registry() store.Registry { return s.Region.Peers.RegistryIn(s.Region.Name) }

// Run imports, and deletes the archives that are no longer needed, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	defer s.downloader.CloseIdleConnections()
	var tidying sync.WaitGroup
	defer tidying.Wait()
	tidying.Go(func() { s.keepTidy(ctx) })
	worker := &jobs.Worker{Queue: s.Region.Jobs, Kind: jobKind, Handle: s.handle, Parallel: parallelImports, Name: s.WorkerName, Logger: s.Region.Logger}
	worker.Run(ctx)
}

// Start queues the import of an upload, unless that has been done.
func (s *Service) Start(ctx context.Context, w *workspace.Workspace, user string, request *protocol.ImportRequest) (*protocol.Import, error) {
	if started, err := s.Get(ctx, w, request.UploadID); !protocol.HasCode(err, protocol.CodeNotFound) {
		return started, err
	}
	if err := s.inHome(ctx, w, checkCall, uploadCall{ID: request.UploadID, Size: request.Size}); err != nil {
		return nil, err
	}
	return public(s.Region.Jobs.Submit(ctx, jobs.Submission{Workspace: w.ID(), Kind: jobKind, ID: request.UploadID, CreatedBy: user, Regions: homeOf(w), Request: request}))
}

func homeOf(w *workspace.Workspace) []string { return []string{w.Record().Placement.Home} }

// Get returns an import.
func (s *Service) Get(ctx context.Context, w *workspace.Workspace, id string) (*protocol.Import, error) {
	return public(s.Region.Jobs.Get(ctx, w.ID(), jobKind, homeOf(w), id))
}

// List returns a page of imports.
func (s *Service) List(ctx context.Context, w *workspace.Workspace, page chat.Page) (*protocol.ImportPage, error) {
	if page.Cursor != "" && !idPattern.MatchString(page.Cursor) {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "cursor is not the next_cursor of an earlier page")
	}
	limit, list := cmp.Or(page.Limit, protocol.DefaultPageItems), new(protocol.ImportPage)
	found, err := s.Region.Jobs.List(ctx, w.ID(), jobKind, homeOf(w), page.Cursor, limit+1)
	if len(found) > limit {
		found, list.Paging = found[:limit], protocol.Paging{HasMore: true, NextCursor: found[limit-1][0].ID}
	}
	for _, parts := range found {
		one, err := public(parts, nil)
		if err != nil {
			return nil, err
		}
		list.Imports = append(list.Imports, *one)
	}
	return list, err
}

// Cancel stops an import, and deletes its archive. What it has imported stays.
func (s *Service) Cancel(ctx context.Context, w *workspace.Workspace, id string) (*protocol.Import, error) {
	parts, err := s.Region.Jobs.Get(ctx, w.ID(), jobKind, homeOf(w), id)
	if err == nil {
		err = s.Region.Jobs.Cancel(ctx, parts)
	}
	if err == nil {
		err = s.inHome(ctx, w, removeCall, uploadCall{ID: id})
	}
	return public(parts, err)
}

// CancelAll cancels a workspace's imports that are under way in this region, and returns their ids.
func (s *Service) CancelAll(ctx context.Context, w *workspace.Workspace) (ids []string, _ error) {
	active, err := s.Region.Jobs.Active(ctx, jobKind)
	for i := 0; i < len(active) && err == nil; i++ {
		if active[i].Workspace == w.ID() {
			ids = append(ids, active[i].ID)
			_, err = s.Cancel(ctx, w, active[i].ID)
		}
	}
	return ids, err
}

func public(parts jobs.Parts, err error) (*protocol.Import, error) {
	if err != nil {
		return nil, err
	}
	described := &protocol.Import{Job: parts.Job()}
	if described.Report, err = jobs.Decode[*protocol.ImportReport](parts[0].Result); err != nil || described.Report != nil {
		return described, err
	}
	reached, err := jobs.Decode[checkpoint](parts[0].Checkpoint)
	if reached.Begun {
		described.Report = &reached.Report
	}
	return described, err
}
