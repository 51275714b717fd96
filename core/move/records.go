package move

import (
	"context"
	"fmt"
	"strings"

	"github.com/dunlin-im/dunlin/core/audit"
	"github.com/dunlin-im/dunlin/core/cluster"
	"github.com/dunlin-im/dunlin/core/erasure"
	"github.com/dunlin-im/dunlin/core/exports"
	"github.com/dunlin-im/dunlin/core/files"
	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/push"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// surveyRecord refuses a job that is under way, and a file whose bytes are not to be found.
func (m *move) surveyRecord(name store.RecordName, value []byte) error {
	if part, err := jobs.PartIn(name, value); err != nil {
		return err
	} else if part != nil && part.State.Active() {
		return fmt.Errorf("%s %s is under way: start the server until it has ended, or cancel it", part.Kind, part.ID)
	}
	file, err := files.StoredIn(name, value)
	if file == nil || err != nil {
		return err
	}
	return m.requireObjects(file.Keys()...)
}

// copyRecords copies the workspace's part of the registry, but for its own record.
func (m *move) copyRecords(ctx context.Context) error {
	tipName, tip, err := audit.Rehomed(ctx, m.From, m.Workspace, m.To.Name)
	if err != nil {
		return err
	}
	var done int64
	if err := m.From.EachRecord(m.Workspace, func(name store.RecordName, value []byte) error {
		done++
		m.Progress(protocol.Progress{Stage: "records", Done: done})
		if name == tipName || name == workspace.RecordName(m.Workspace) {
			return nil
		}
		return m.copyRecord(ctx, name, value)
	}); err != nil {
		return err
	}
	for _, id := range m.ids {
		if err := m.addRecord(ctx, cluster.ClaimName(id), []byte(m.To.Name)); err != nil {
			return err
		}
	}
	if err := m.addRecord(ctx, tipName, tip); err != nil {
		return err
	}
	waiting := erasure.WaitingName(m.Workspace + "\n")
	return m.From.EachRecord(waiting.Workspace, func(name store.RecordName, value []byte) error {
		if name.Group != waiting.Group || !strings.HasPrefix(name.Name, waiting.Name) {
			return nil
		}
		return m.addRecord(ctx, name, value)
	})
}

func (m *move) copyRecord(ctx context.Context, name store.RecordName, value []byte) error {
	part, err := jobs.PartIn(name, value)
	switch {
	case err != nil:
		return err
	case part != nil && part.Kind == exports.Kind: // its manifests, which are signed, name the old region
		m.report.ExportsLeft++
		return nil
	case part != nil:
		part.Region, part.Regions = m.To.Name, []string{m.To.Name}
		if value, err = protocol.Marshal(part); err != nil {
			return err
		}
	}
	file, err := files.StoredIn(name, value)
	if file != nil && err == nil {
		err = files.Config{Peers: m.To.Peers, Now: m.To.Now}.Index(ctx, file)
	}
	if err != nil {
		return err
	}
	return m.addRecord(ctx, name, value)
}

// copyShared adds what the workspace needs among the records of the whole deployment. One
// that the cluster has already stays as it is.
func (m *move) copyShared(ctx context.Context) error {
	if m.record.Policy != nil || m.record.PushSince != 0 || len(m.record.Webhooks) > 0 {
		w, err := m.To.Workspaces.Latest(ctx, m.Workspace)
		if err == nil {
			err = w.Enlist(ctx)
		}
		if err != nil {
			return err
		}
	}
	if m.record.PushSince == 0 {
		return nil
	}
	return m.From.EachRecord("", func(name store.RecordName, value []byte) error {
		needed, err := push.Needs(m.Workspace, name, value)
		if needed && err == nil {
			_, err = m.home().Swap(ctx, name, nil, value)
		}
		return err
	})
}
