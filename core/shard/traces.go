package shard

import "time"

// tracedRequest is one of a batch's requests that is part of a trace.
type tracedRequest struct {
	ch      *resident
	arrival time.Duration
	// parent is the request's context until the commit, and then the commit's.
	parent string
}

func (b *batch) noteTrace(ch *resident, request *Request) {
	if parent := request.Command.Origin().Trace; parent != "" {
		b.traced = append(b.traced, tracedRequest{ch, request.arrival, parent})
	}
}

// traceCommit gives each traced request a span from its arrival at the shard until now.
func (s *shard) traceCommit(b *batch, err error) {
	for i, request := range b.traced {
		span := s.Telemetry.FollowFrom(request.parent, "commit", s.meter.start.Add(request.arrival))
		span.Note("dunlin.shard", s.number)
		span.Note("dunlin.commands", len(b.replies))
		span.End(err)
		b.traced[i].parent = span.Context()
	}
}

// tracesOf returns the contexts under which a channel's events are delivered.
func (b *batch) tracesOf(ch *resident) (parents []string) {
	for _, request := range b.traced {
		if request.ch == ch {
			parents = append(parents, request.parent)
		}
	}
	return parents
}
