package core

import (
	"cmp"
	"context"
	"time"

	"github.com/dunlin-im/dunlin/core/files"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

// FilesConfig configures files. A number that is zero takes its default.
type FilesConfig struct {
	// Objects is the same for all of a region's cores. With nil, files are refused.
	Objects                      objectstore.Store
	MaxFileBytes, MaxUnsentBytes int64
	// CleanInterval is how often unsent files are looked for: a minute.
	CleanInterval time.Duration
}

func (f *front) wireFiles(_ context.Context, config Config) error {
	service, err := files.New(files.Config{
		Objects: config.Files.Objects, Peers: f.peers, Workspaces: f.workspaces, Messages: f.chat, Now: f.shards.Now, Logger: config.Logger,
		MaxFileBytes:   cmp.Or(config.Files.MaxFileBytes, protocol.DefaultMaxFileBytes),
		MaxUnsentBytes: cmp.Or(config.Files.MaxUnsentBytes, protocol.DefaultMaxUnsentBytes),
	})
	if err != nil {
		return err
	}
	f.api.Files = service
	f.chat.Screens = append(f.chat.Screens, files.Screen{Files: service})
	f.chat.Copies = append(f.chat.Copies, service)
	if config.Files.Objects != nil {
		// The region's cores share the cleaning as they share its shards.
		mine := func(stripe int) bool { return f.shards.Serves(stripe % f.shards.Count()) }
		f.run(func(ctx context.Context) {
			service.KeepClean(ctx, cmp.Or(config.Files.CleanInterval, time.Minute), mine)
		})
	}
	return nil
}
