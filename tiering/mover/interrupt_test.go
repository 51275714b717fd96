package mover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

// fate stops a mover just before one of its writes: to a record, an object or a channel.
type fate struct {
	steps atomic.Int64
	// stopped is closed when it has, and resumed when it may go on, or has died.
	stopped, resumed chan struct{}
	dead             bool
}

var errDead = errors.New("the mover is dead")

func (f *fate) step() error {
	left := f.steps.Add(-1)
	if left == -1 {
		close(f.stopped)
	}
	if left >= 0 {
		return nil
	}
	if <-f.resumed; f.dead {
		return errDead
	}
	return nil
}

type fatedStore struct {
	store.Store
	*fate
}

func (s fatedStore) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	// Nothing rests on a claim, so a mover stops before one only if it has stopped already.
	if name.Group != "tiering-claims" || s.steps.Load() < 0 {
		if err := s.step(); err != nil {
			return nil, err
		}
	}
	return s.Store.Swap(ctx, name, old, value)
}

func (s fatedStore) Put(ctx context.Context, name store.RecordName, value []byte) error {
	if s.steps.Load() < 0 {
		if err := s.step(); err != nil {
			return err
		}
	}
	return s.Store.Put(ctx, name, value)
}

type fatedObjects struct {
	objectstore.Store
	*fate
}

func (o fatedObjects) Put(ctx context.Context, key string, content io.Reader) (int64, error) {
	if err := o.step(); err != nil {
		return 0, err
	}
	return o.Store.Put(ctx, key, content)
}

func (o fatedObjects) Delete(ctx context.Context, key string) error {
	if err := o.step(); err != nil {
		return err
	}
	return o.Store.Delete(ctx, key)
}

type fatedBackend struct {
	chat.Backend
	*fate
}

func (b fatedBackend) Submit(requests ...*shard.Request) error {
	if err := b.step(); err != nil {
		return err
	}
	return b.Backend.Submit(requests...)
}

// interrupt starts a pass, stops it after some steps and calls meanwhile. Then the pass dies,
// or goes on. It reports whether the pass had that many steps.
func (r *rig) interrupt(steps int, dies bool, meanwhile func()) bool {
	f := &fate{stopped: make(chan struct{}), resumed: make(chan struct{}), dead: dies}
	f.steps.Store(int64(steps))
	fated := *r.Region
	fated.Store, fated.Objects = fatedStore{r.Store, f}, fatedObjects{r.Objects, f}
	fated.Chat = &chat.Service{Backend: fatedBackend{r.Chat.Backend, f}, Load: r.Load, Now: r.Now, Logger: r.Logger, Policy: r.Chat.Policy}
	ended := make(chan error)
	go func() {
		_, err := New(&fated, "fated", Config{}).Pass(r.t.Context(), r.workspace, nil)
		ended <- err
	}()
	select {
	case err := <-ended:
		check(r.t, err)
		return false
	case <-f.stopped:
	}
	defer func() {
		close(f.resumed)
		if err := <-ended; err != nil && !dies {
			r.t.Errorf("in workspace %s, the pass that was held up gave %v", r.workspace, err)
		}
	}()
	meanwhile()
	return true
}

// story is a workspace in which a pass has work to do.
type story struct {
	// texts are channel a's. Channel b has one message.
	texts []string
	sent  []*protocol.Sent
}

func (s *story) add(r *rig) {
	text := "said " + strconv.Itoa(len(s.sent))
	s.texts, s.sent = append(s.texts, text), append(s.sent, r.say("a", text))
}

// stories give a pass each kind of work. They stay within a year, so that files can merge.
var stories = map[string]func(*rig, *story){
	"move": func(*rig, *story) {},
	"rewrite": func(r *rig, _ *story) {
		doomed := r.say("b", "doomed")
		r.step(2 * time.Minute)
		r.pass()
		r.erase(doomed)
	},
	"merge": func(r *rig, s *story) {
		for range fewestMerged - 1 {
			r.step(2 * time.Minute)
			r.pass()
			s.add(r)
		}
	},
}

// atEachStep runs a test in a new workspace for each step of each story's pass, and then checks
// that a further pass leaves nothing lost, doubled or brought back. Most steps of a merge
// repeat others, so a test may take only some.
func atEachStep(t *testing.T, mergeStride int, test func(r *rig, s *story, step int) (reached bool)) {
	t.Parallel()
	for name, tell := range stories {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				step, stride := 0, 1
				if name == "merge" {
					stride = mergeStride
				}
				for reached := true; reached; step += stride {
					r.workspace = fmt.Sprintf("%s-%d", name, step)
					r.setPolicy(func(p *policy.Policy) { p.Workspace.ColdAfter = after(time.Minute) })
					s := new(story)
					s.add(r)
					s.add(r)
					s.add(r)
					r.say("b", "alone")
					tell(r, s)
					if name != "rewrite" {
						r.step(2 * time.Minute)
					}
					reached = test(r, s, step)
					r.wantTexts("a", s.texts...)
					r.pass()
					r.wantTexts("a", s.texts...)
					r.wantTexts("b", "alone")
					r.wantTidy()
					if cold := r.view("a").Marks.ColdThrough(); cold < s.sent[len(s.sent)-1].Seq {
						r.t.Fatalf("in workspace %s, only %d events are cold", r.workspace, cold)
					}
				}
				if step < 10 {
					r.t.Errorf("the pass had only %d steps", step)
				}
			})
		})
	}
}

func TestMoverKilledAtEachStep(t *testing.T) {
	atEachStep(t, 2, func(r *rig, _ *story, step int) bool {
		// Its lease lapses, as it has by the next scheduled pass.
		return r.interrupt(step, true, func() { time.Sleep(leaseTime) })
	})
}

// The second mover waits for the first one's lease to lapse, and does all of its work.
func TestMoverOvertakenAtEachStep(t *testing.T) {
	atEachStep(t, 5, func(r *rig, s *story, step int) bool {
		return r.interrupt(step, false, func() {
			time.Sleep(leaseTime)
			r.pass()
			r.wantTexts("a", s.texts...)
		})
	})
}

func TestChangesAndErasureRaceEachStep(t *testing.T) {
	atEachStep(t, 7, func(r *rig, s *story, step int) bool {
		purged, erased := make(chan error, 1), s.texts[1]
		reached := r.interrupt(step, false, func() {
			r.await(func(to shard.Replier) error {
				return r.Chat.StartEdit(r.caller(), protocol.MessageRef{ChannelID: "a", TS: s.sent[0].TS}, &protocol.EditRequest{Text: new("edited")}, to)
			})
			r.erase(s.sent[1])
			s.texts = append([]string{"edited"}, s.texts[2:]...)
			go func() {
				_, err := New(r.Region, "eraser", Config{}).Purge(r.t.Context(), r.workspace)
				if err == nil && r.holdsText(erased) {
					err = fmt.Errorf("in workspace %s, a file still holds what was erased", r.workspace)
				}
				purged <- err
			}()
			time.Sleep(leaseTime / 2)
		})
		if reached {
			check(r.t, <-purged)
		}
		return reached
	})
}

func TestTwoMoversShareAPassAndMoveEachEventOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		const channels = 12
		for i := range channels {
			r.say("c"+strconv.Itoa(i), strings.Repeat("x", i+1))
		}
		r.step(month)
		counts := must(chat.Each(r.t.Context(), []string{"one", "two", "three"}, func(ctx context.Context, name string) (protocol.TieringCounts, error) {
			return New(r.Region, name, Config{}).Pass(ctx, r.workspace, nil)
		}))(r.t)
		counts[0].Add(counts[1])
		if counts[0].Add(counts[2]); counts[0].MovedMessages != channels || counts[0].RewrittenFiles != 0 {
			r.t.Errorf("together they gave %+v", counts[0])
		}
		r.wantTidy()
	})
}
