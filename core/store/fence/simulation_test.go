package fence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
)

const (
	simulatedCores = 4
	simulatedSteps = 1500
	// Small segments make trimming delete rows all the time.
	simulatedSegments Segments = 2
)

type violation string

const (
	wonTwice     violation = "a writer won a position that was another's"
	staleFence   violation = "CheckFence passed after a takeover"
	ghostRead    violation = "Read returned a row that was never committed"
	falseAlarm   violation = "a writer was fenced though nobody took over"
	garbageStays violation = "a trimmed row was never deleted"
)

// callKey holds the name of the Journal's method in a context, for tables that lie to only one.
type callKey struct{}

// simulation runs cores that compete for one shard, one at a time, in an order that
// depends only on the seed.
type simulation struct {
	*model
	ctx        context.Context
	checkpoint uint64
	writers    int
	wins       int
	over       bool
	violations []violation
}

func simulate(ctx context.Context, seed uint64, wrap func(Table) Table) *simulation {
	s := &simulation{ctx: ctx, model: &model{
		random: rand.New(rand.NewPCG(seed, 0)), faulty: true, swallows: seed%2 == 0,
		rows: make(map[uint64]Row), deleted: make(map[uint64]bool), truth: make(map[uint64]Row),
	}}
	s.schedule(wrap(s.model))
	s.checkGarbage()
	return s
}

func (s *simulation) schedule(table Table) {
	type core struct {
		resume func() (struct{}, bool)
		yield  func(struct{}) bool
		wakeAt int
	}
	cores := make([]core, simulatedCores)
	var running *core
	s.pause = func() { running.yield(struct{}{}) }
	for i := range cores {
		var stop func()
		cores[i].resume, stop = iter.Pull(func(yield func(struct{}) bool) {
			cores[i].yield = yield
			for journal := New(table, simulatedSegments); !s.over; {
				s.own(journal)
			}
		})
		defer stop()
	}
	for step := range simulatedSteps {
		if len(s.late) > 0 && s.random.IntN(40) == 0 {
			n := s.random.IntN(len(s.late))
			s.late[n]()
			s.late = slices.Delete(s.late, n, n+1)
		}
		// Long pauses are what make zombies.
		running = &cores[s.random.IntN(len(cores))]
		if running.wakeAt > step {
			continue
		}
		running.resume()
		if s.random.IntN(40) == 0 {
			running.wakeAt = step + s.random.IntN(500)
		}
	}
	s.over, s.faulty, s.pause = true, false, func() {}
}

func (s *simulation) during(call string) context.Context {
	return context.WithValue(s.ctx, callKey{}, call)
}

// own is one writer's life: it replays, takes over, and writes until it is fenced or dies.
func (s *simulation) own(journal *Journal) {
	position, ok := s.replay(journal)
	if !ok {
		return
	}
	s.writers++
	writer := s.writers
	for first := true; !s.over && s.random.IntN(30) > 0; first = false {
		if !s.commit(journal, Row{Position: position + 1, Takeover: first, Record: fmt.Append(nil, writer, "@", position+1)}) {
			return
		}
		position++
		if s.random.IntN(2) == 0 {
			s.project(journal, position)
		}
		if s.random.IntN(4) == 0 && !s.checkFence(journal, position) {
			return
		}
	}
}

func (s *simulation) replay(journal *Journal) (end uint64, ok bool) {
	for end = s.checkpoint; !s.over; s.project(journal, end) {
		records, err := journal.Read(s.during("Read"), 0, end+1, 3)
		if len(records) == 0 {
			return end, err == nil
		}
		for _, record := range records {
			end++
			s.expect(bytes.Equal(record, s.truth[end].Record), ghostRead)
		}
	}
	return 0, false
}

func (s *simulation) project(journal *Journal, through uint64) {
	s.checkpoint = max(s.checkpoint, through)
	_ = journal.Trim(s.during("Trim"), 0, through+1) // a later one does its work
	if through%3 == 0 {
		_ = journal.Compact(s.during("Compact"), []int{0})
	}
}

// commit resends the row until it has an answer, and reports whether it won.
func (s *simulation) commit(journal *Journal, row Row) bool {
	call, write := "Append", journal.Append
	if row.Takeover {
		call, write = "Takeover", journal.Takeover
	}
	for {
		switch err := write(s.during(call), 0, row.Position, row.Record); {
		case err == nil:
			s.wins++
			s.expect(bytes.Equal(row.Record, s.truth[row.Position].Record), wonTwice)
			return true
		case errors.Is(err, store.ErrConflict):
			s.expect(row.Takeover || s.takenOver(row.Position-1), falseAlarm)
			return false
		case !row.Takeover && s.random.IntN(2) == 0 && !s.checkFence(journal, row.Position-1):
			return false
		}
	}
}

// checkFence reports whether the writer that last won position may go on.
func (s *simulation) checkFence(journal *Journal, position uint64) bool {
	alreadyFenced := s.takenOver(position)
	err := journal.CheckFence(s.during("CheckFence"), 0, position)
	s.expect(err != nil || !alreadyFenced, staleFence)
	if !errors.Is(err, store.ErrConflict) {
		return true
	}
	// A candidate that has replayed and trimmed the writer's unanswered row counts too.
	s.expect(s.takenOver(position) || s.marks.Floor > position+1, falseAlarm)
	return false
}

func (s *simulation) takenOver(position uint64) bool {
	for position++; ; position++ {
		if row, ok := s.truth[position]; !ok || row.Takeover {
			return ok
		}
	}
}

// checkGarbage lets a new core trim once, which must finish what all the others left.
func (s *simulation) checkGarbage() {
	for _, land := range s.late {
		land()
	}
	s.project(New(s.model, simulatedSegments), s.checkpoint)
	for position, row := range s.rows {
		// Only a table that swallows them is rid of repeats that land after the deletion.
		excused := row.Takeover || (!s.swallows && s.deleted[position])
		s.expect(excused || position >= simulatedSegments.Of(s.checkpoint+1).From, garbageStays)
	}
}

func (s *simulation) expect(holds bool, otherwise violation) {
	if !holds {
		s.violations = append(s.violations, otherwise)
	}
}
