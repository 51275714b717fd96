// Package files keeps what users upload, and decides who may read it.
//
// A file is one record in its region's registry, which lists immutable objects: its
// parts in order, and its thumbnail. Each write stores an object under a new key and
// then swaps the record, so any core can continue an upload, and of two writers at one
// offset exactly one counts.
//
// Invariant: before a file has a record or an object, the index has an entry for it,
// which stays until the file is gone or is known to be in a message.
package files

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/files/preview"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// stepTimeout bounds each step of a transfer that does not wait for the client.
	stepTimeout = 20 * time.Second
	// parallelReads bounds the records that one request reads at a time.
	parallelReads = 16
)

// Messages says where files are, from the channels' own logs.
type Messages interface {
	// CheckFile returns nil if the caller can see a live message that carries the file.
	CheckFile(ctx context.Context, c channel.Caller, channelID, fileID string) error
	// HasFile reports whether any stored message carries the file, even a hidden one.
	HasFile(ctx context.Context, id store.ChannelID, fileID string) (bool, error)
}

// Config is what a [Service] needs.
type Config struct {
	// Objects is this region's, or nil if it has none.
	Objects    objectstore.Store
	Peers      peers.Peers
	Workspaces *workspace.Workspaces
	Messages   Messages
	// MaxFileBytes bounds a file, and MaxUnsentBytes a user's files that are in no message.
	MaxFileBytes, MaxUnsentBytes int64
	Now                          func() time.Time
	Logger                       *slog.Logger
}

// Service is one core's files.
type Service struct {
	Config
	partBytes int64
	previews  *preview.Maker
	tus       http.Handler
	linkKeys  sync.Map // a []byte for each region, once it has been read
}

// New returns a Service.
func New(config Config) (s *Service, err error) {
	s = &Service{Config: config, partBytes: partBytes, previews: preview.NewMaker()}
	s.Peers.Handle(discardCall, s.serveDiscard)
	s.tus, err = newTusHandler(config.MaxFileBytes)
	return s, err
}

func (s *Service) registry() store.Registry { return s.Peers.RegistryIn(s.Peers.LocalRegion()) }

// ElsewhereError refuses a request that only another region's cores can serve.
type ElsewhereError struct{ Region string }

func (e *ElsewhereError) Error() string { return e.Unwrap().Error() }

// Unwrap returns what a client is told if its edge cannot follow the referral.
func (e *ElsewhereError) Unwrap() error {
	return protocol.Errorf(protocol.CodeUnavailable, "the file is kept in region %s, which was not reached", e.Region)
}

// checkServes returns nil if this core has a region's objects.
func (s *Service) checkServes(region string) error {
	if region != s.Peers.LocalRegion() {
		return &ElsewhereError{region}
	}
	if s.Objects == nil {
		err := protocol.Errorf(protocol.CodeUnavailable, "region %s has no storage for files: its cores need --s3-endpoint and --s3-bucket", region)
		err.Status, err.RetryAfterMS = http.StatusNotImplemented, 0
		return err
	}
	return nil
}

// StorageError returns what a client is told of the object store's error.
func (s *Service) StorageError(err error) error {
	_, meantForClients := errors.AsType[*protocol.Error](err)
	switch {
	case err == nil || meantForClients || errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, objectstore.ErrFull):
		return protocol.Errorf(protocol.CodeStorageFull, "the server has no room for files")
	}
	s.Logger.Error("the storage for files failed", "error", err)
	return protocol.Errorf(protocol.CodeUnavailable, "the server's storage for files is failing")
}

// NotFound is the one refusal for a file that is missing and one that is hidden.
func NotFound(id string) error {
	return protocol.Errorf(protocol.CodeNotFound, "file %.80q does not exist, or you may not see it", id)
}

// each calls do with every number below count, several at a time.
func each(count int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
