package slack

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// parallelConversations keeps the processor busy while commands wait for storage.
	parallelConversations = 8
	checkpointInterval    = time.Second
)

// checkpoint only saves time, and keeps the report whole: what is imported is in the ledgers.
type checkpoint struct {
	// Begun is set once the report has what the survey found, and the profiles are imported.
	Begun bool `json:"begun"`
	// Conversations counts those at the start of the export's list that are done.
	Conversations int                   `json:"conversations"`
	Report        protocol.ImportReport `json:"report"`
	// Ended is set before the archive is deleted, and Failure if the archive was refused.
	Ended   bool            `json:"ended"`
	Failure *protocol.Error `json:"failure,omitzero"`
}

// run is one attempt at an import.
type run struct {
	*Service
	job           *jobs.Run
	workspace, id string
	downloads     bool
	export        *export
	// userMap has the ids here of those of Slack's users who get another.
	userMap map[string]string
	done    atomic.Int64
}

func (s *Service) handle(ctx context.Context, job *jobs.Run) (any, error) {
	reached, err := jobs.Decode[checkpoint](job.Checkpoint)
	if err == nil && !reached.Ended {
		err = s.importArchive(ctx, job, &reached)
		if ctx.Err() != nil || (err != nil && protocol.AsError(err).Retryable()) {
			return &reached.Report, err // if it is not tried again, tidying finds it ended
		}
		if reached.Ended = true; err != nil {
			reached.Failure = s.Region.Chat.Refusal(err)
		}
		err = job.Save(ctx, reached)
	}
	if err == nil {
		err = s.remove(ctx, job.Workspace, job.ID)
	}
	if err == nil && reached.Failure != nil {
		err = reached.Failure
	}
	return &reached.Report, err
}

func (s *Service) importArchive(ctx context.Context, job *jobs.Run, reached *checkpoint) error {
	request, err := jobs.Decode[protocol.ImportRequest](job.Request)
	if err != nil {
		return err
	}
	r := &run{Service: s, job: job, workspace: job.Workspace, id: job.ID, downloads: request.DownloadFiles}
	if r.export, err = readExport(s.openParts(ctx, job.ID, request.Size), request.Size); err != nil {
		return err
	}
	if err := r.export.survey(ctx, job.Report); err != nil {
		return err
	}
	if rows, err := s.readUserMap(ctx, job.ID); err != nil {
		return err
	} else if rows != nil {
		if r.userMap, err = r.export.resolve(rows); err != nil {
			return err
		}
	}
	if !reached.Begun {
		if err := r.importProfiles(ctx); err != nil {
			return err
		}
		reached.Begun, reached.Report = true, r.export.notes.ImportReport
	}
	return r.importConversations(ctx, reached)
}

func (r *run) importProfiles(ctx context.Context) error {
	e, taken := r.export, map[string]bool{}
	var users []protocol.User
	for _, user := range slices.Sorted(maps.Keys(e.users)) {
		p, id := e.users[user], r.userID(user)
		if *p == (person{}) || taken[id] {
			continue
		}
		profile := protocol.Profile{Name: printable(p.name, protocol.MaxNameChars), Email: p.email, Avatar: withoutTokens(p.avatar)}
		if (&protocol.Profile{Email: profile.Email}).Validate() != nil {
			profile.Email = ""
			e.notes.note(badProfile, user)
		}
		if profile.Validate() != nil {
			profile.Avatar = ""
			e.notes.note(badProfile, user)
		}
		taken[id], users = true, append(users, protocol.User{ID: id, Profile: profile})
	}
	var done, made atomic.Int64
	_, err := chat.Each(ctx, users, func(ctx context.Context, user protocol.User) (struct{}, error) {
		own, err := people.ImportProfile(ctx, r.registry(), people.ID{Workspace: r.workspace, User: user.ID}, user.Profile, r.id)
		if own {
			made.Add(1)
		}
		r.job.Report(protocol.Progress{Stage: "importing users", Done: done.Add(1), Total: int64(len(users))})
		return struct{}{}, err
	})
	e.notes.Users = made.Load()
	return err
}

func (r *run) importConversations(ctx context.Context, reached *checkpoint) error {
	all, first := r.export.conversations, reached.Conversations
	for _, c := range all[:first] {
		r.advance(c.messages)
	}
	var mu sync.Mutex // guards reached, and the three below
	total, finished, saved := tally{reached.Report}, map[int]*tally{}, time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelConversations)
	for i := first; i < len(all); i++ {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			notes, err := r.importConversation(ctx, all[i])
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			for finished[i] = notes; finished[reached.Conversations] != nil; reached.Conversations++ {
				total.add(&finished[reached.Conversations].ImportReport)
				delete(finished, reached.Conversations)
			}
			if reached.Report = total.ImportReport; time.Since(saved) < checkpointInterval {
				return nil
			}
			saved = time.Now()
			return r.job.Save(ctx, reached)
		})
	}
	return group.Wait()
}

func (r *run) advance(messages int64) {
	r.job.Report(protocol.Progress{Stage: "importing messages", Done: r.done.Add(messages), Total: r.export.messages})
}

func (r *run) now() int64 { return int64(protocol.TSOf(r.Region.Now())) }
