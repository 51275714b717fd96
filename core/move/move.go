// Package move copies one workspace from a stopped embedded server's store into a region of a
// running cluster. It decides nothing about chat: rows go as they are, but for the few that
// name a shard or a region.
//
// Invariant: the cluster refuses the workspace from before the first write until after the
// last has been read back. So no owner has any of its channels, and rows can be stored without
// the journal. The source is only read.
package move

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/audit"
	"github.com/dunlin-im/dunlin/core/erasure"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/search"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

// ErrMoved means that an earlier run finished.
var ErrMoved = errors.New("the workspace has already been moved from this server")

// Source is a store that can list all that it has.
type Source interface {
	store.Store
	EachPartition(visit func(store.Partition) error) error
	EachRecord(workspace string, visit func(store.RecordName, []byte) error) error
}

// Config says what to move.
type Config struct {
	Workspace string
	// From has projected all of its journal, and Deployment describes it.
	From       Source
	Deployment *store.Deployment
	// FromObjects and ToObjects are the server's and the region's. The second may be nil.
	FromObjects, ToObjects objectstore.Copyable
	// ColdFolder is where the workspace's cold files are, in both.
	ColdFolder string
	To         *region.Region
	// Progress is told of each step.
	Progress func(protocol.Progress)
}

// Report counts what was written and read back.
type Report struct {
	Channels  int64 `json:"channels"`
	Members   int64 `json:"members"`
	HotEvents int64 `json:"hot_events"`
	Objects   int64 `json:"objects"`
	Bytes     int64 `json:"object_bytes"`
	// ExportsLeft were stored, and stay behind.
	ExportsLeft int64 `json:"exports_left"`
}

// move is one attempt.
type move struct {
	Config
	report Report
	record *workspace.Record
	ids    []store.ChannelID
	// objects has the size of each of the workspace's, in the source.
	objects map[string]int64
	// time dates what this attempt writes. The one before it dates the undoing of earlier
	// attempts, and every commit of a journal is later than both.
	time int64
	batch
	// written counts the batches.
	written int
}

// Run moves the workspace. After an error it can be run again, even if the server has served meanwhile.
func Run(ctx context.Context, config Config) (Report, error) {
	m := &move{Config: config}
	w, err := m.To.Workspaces.Latest(ctx, m.Workspace)
	if err != nil {
		return m.report, err
	}
	if earlier := w.Record().Moved; earlier != nil && earlier.Finished != 0 && earlier.From == m.Deployment.Epoch {
		return m.report, errors.Join(ErrMoved, m.dropTrail(ctx, nil))
	}
	if err := m.checkUnused(ctx, w.Record()); err != nil {
		return m.report, err
	}
	if err := m.survey(ctx, w.Record().Moved != nil); err != nil {
		return m.report, err
	}
	if err := m.claim(ctx, w); err != nil {
		return m.report, err
	}
	for _, step := range []func(context.Context) error{m.undoEarlier, m.copyObjects, m.copyChannels, m.copyRows, m.copyRecords, m.tellRegion} {
		if err := step(ctx); err != nil {
			return m.report, fmt.Errorf("the move did not finish, and the cluster refuses the workspace until it is run again: %w", err)
		}
	}
	err = w.FinishMove(ctx, m.record, protocol.TSOf(m.To.Now()))
	if err == nil {
		err = m.dropTrail(ctx, nil)
	}
	if err != nil {
		return m.report, fmt.Errorf("the move's last step may not have been done, so run it again: %w", err)
	}
	return m.report, nil
}

func (m *move) home() store.Registry { return m.To.Peers.RegistryIn(m.To.Workspaces.Home) }

// checkUnused passes a workspace that has nothing in the cluster, or only an unfinished move
// from the same server. Whatever stores a channel or a user's record first changes this one.
func (m *move) checkUnused(ctx context.Context, r *workspace.Record) error {
	switch {
	case r.Arriving() && r.Moved.From != m.Deployment.Epoch:
		return fmt.Errorf("workspace %q is being moved here from another data folder, of epoch %s: finish that move", m.Workspace, r.Moved.From)
	case r.Arriving() && r.Moved.To != m.To.Name: // what that attempt stored can be undone only there
		return fmt.Errorf("workspace %q is being moved to region %s: finish the move there", m.Workspace, r.Moved.To)
	case r.Arriving():
		return nil
	case r.Revision > 0:
		return fmt.Errorf("the cluster already has data or settings of workspace %q, and a move merges nothing", m.Workspace)
	}
	// A restore of a snapshot from before an earlier move leaves only this of a later erasure.
	if erasures, err := m.To.Jobs.List(ctx, m.Workspace, erasure.Kind, r.Placement.Regions, "", 1); err != nil {
		return err
	} else if len(erasures) > 0 {
		return fmt.Errorf("the cluster has erased a user of workspace %q, and a move would bring back what they said", m.Workspace)
	}
	begun, err := audit.Begun(ctx, m.home(), m.Workspace)
	if begun {
		return fmt.Errorf("the cluster already has an audit log of workspace %q, and a move merges nothing", m.Workspace)
	}
	return err
}

// survey finds what would stop the move, before anything is written.
func (m *move) survey(ctx context.Context, again bool) (err error) {
	if m.record, err = workspace.ReadEmbedded(ctx, m.From, m.Workspace); err != nil {
		return err
	}
	from := region.Region{Store: m.From, Shards: int(m.Deployment.Shards)}
	if err := from.EachChannels(ctx, m.Workspace, func(ids []string) error {
		for _, id := range ids {
			m.ids = append(m.ids, store.ChannelID{Workspace: m.Workspace, ID: id})
		}
		return nil
	}); err != nil {
		return err
	}
	if len(m.ids) == 0 && m.record.Revision == 0 {
		return fmt.Errorf("the data folder has nothing of a workspace %q", m.Workspace)
	}
	if err := m.surveyObjects(ctx, again); err != nil {
		return err
	}
	return m.From.EachRecord(m.Workspace, m.surveyRecord)
}

func (m *move) claim(ctx context.Context, w *workspace.Workspace) error {
	err := w.Change(ctx, func(r *workspace.Record) error {
		was := *r
		was.Revision-- // Change has raised it
		attempt := workspace.Move{From: m.Deployment.Epoch, To: m.To.Name, Attempts: 1}
		if r.Moved != nil {
			attempt.Attempts += r.Moved.Attempts
		}
		r.Moved, m.time = &attempt, 2*attempt.Attempts+1
		// So the region keeps a copy of the record, by which its own restore knows of the move.
		r.Placement.Regions = slices.Compact([]string{r.Placement.Home, m.To.Name})
		return m.checkUnused(ctx, &was)
	})
	if err != nil {
		return err
	}
	return m.To.ShareRecord(ctx, m.Workspace)
}

// tellRegion comes last: a rebuild of search that met a listed channel would wait for the move.
func (m *move) tellRegion(ctx context.Context) error {
	usage := make(map[int]*store.Usage)
	for _, id := range m.ids {
		shard := id.Shard(m.To.Shards)
		usage[shard] = new(store.Usage)
		if err := m.addRow(ctx, store.ShardChannels(shard).Row(id.Name()), store.Present()); err != nil {
			return err
		}
	}
	if err := m.flush(ctx); err != nil {
		return err
	}
	// Only the sum over the shards is ever used, and whether a shard has the workspace at all.
	for number := 0; number < int(m.Deployment.Shards) && len(m.ids) > 0; number++ {
		if err := history.EachRow(ctx, m.From, store.ShardUsage(number), func(row *store.Entry) error {
			counted, err := store.Decode[store.Usage](row.Value)
			if string(row.Name) == m.Workspace {
				usage[m.ids[0].Shard(m.To.Shards)].Add(counted)
			}
			return err
		}); err != nil {
			return err
		}
	}
	if err := m.To.Receive(ctx, m.Workspace, m.record.Policy, usage); err != nil {
		return fmt.Errorf("tell the shards: %w", err)
	}
	if err := m.copyShared(ctx); err != nil {
		return err
	}
	return search.Rebuild(ctx, m.To.Store)
}
