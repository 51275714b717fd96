package session

import (
	"time"

	"github.com/dunlin-im/dunlin/internal/turns"
)

// A writer's turns keep a long fan-out from holding up commits and reads on a single
// processor. They are long while many small channels wait, which shortens the way round them
// and makes commits fewer and larger. Beside a burst they stay short, for the sake of DMs.
var (
	crowdedTurns = turns.Plan{Shortest: 500 * time.Microsecond, Longest: 12 * time.Millisecond, Ratio: 3}
	usualTurns   = turns.Plan{Shortest: 500 * time.Microsecond, Longest: 2 * time.Millisecond, Ratio: 3}
)

// runWriter writes to sessions in the order that they became due. There is no
// timer: an idle writer sends a frame at once, and under load a session gathers
// frames while it waits its turn, so batches grow by themselves.
func (h *Hub) runWriter() {
	var batch Batch
	jobs := make([]job, 0, expressPerTurn+bulkPerTurn)
	for {
		select {
		case <-h.backlog.wake:
		case <-h.stopped:
			return
		}
		turn := turns.Start()
		for jobs = h.backlog.nextTurn(jobs[:0]); len(jobs) > 0; jobs = h.backlog.nextTurn(jobs[:0]) {
			for _, job := range jobs {
				job.session.write(job.lane, &batch)
			}
			plan := usualTurns
			if len(jobs) >= expressPerTurn && jobs[expressPerTurn-1].lane == expressLane {
				plan = crowdedTurns
			}
			clear(jobs)
			turn.Pass(plan, h.cfg.Yield)
		}
	}
}

// write sends one batch. Only a transport that cannot take it at once costs a
// goroutine, and only until it has.
func (s *Session) write(from lane, batch *Batch) {
	if !s.startWrite(from, batch) {
		return
	}
	last := batch.Close != 0
	sent, err := s.transport.Write(batch)
	batch.reset()
	if sent || err != nil {
		s.finishWrite(last, err)
		return
	}
	s.hub.goroutines.Go(func() { s.finishWrite(last, s.transport.Drain()) })
}

func (s *Session) startWrite(from lane, batch *Batch) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed[from] = false
	if !s.writable() {
		return false
	}
	batch.Control, s.control = s.control, nil
	if s.state >= live {
		s.frames.moveTo(batch)
	}
	if s.frames.size == 0 {
		s.express = false
		batch.Close, batch.Reason = s.closeStatus, s.closeReason
	}
	s.writing, s.inFlight = true, batch.size()
	return true
}

func (s *Session) finishWrite(last bool, err error) {
	if err != nil {
		s.transport.Abort()
	} else if last {
		s.transport.CloseWrite()
	}
	s.mu.Lock()
	defer s.unlock()
	s.writing, s.inFlight = false, 0
	if (last || err != nil) && s.state < lingering {
		s.state = lingering
		s.deaf.Store(true)
		s.abortAfter(s.hub.cfg.Linger)
	}
}
