package store

// Done reports whether r can select nothing more.
func (r *Range) Done() bool { return r.From > r.Through || r.Limit <= 0 || r.MaxBytes <= 0 }

// Take reports whether r selects event, which comes in r's order, and if so
// narrows r to what is left after it.
func (r *Range) Take(event *Event) bool {
	if r.Done() || event.Seq < r.From || event.Seq > r.Through || (r.MessagesOnly && !event.IsMessage()) {
		return false
	}
	r.Limit--
	r.MaxBytes -= event.Weight()
	if r.Descending {
		r.Through = event.Seq - 1
	} else {
		r.From = event.Seq + 1
	}
	return true
}

// TakeFrom appends to taken what r selects from events, which ascend.
func (r *Range) TakeFrom(taken, events []*Event) []*Event {
	for i := 0; i < len(events) && !r.Done(); i++ {
		event := events[i]
		if r.Descending {
			event = events[len(events)-1-i]
		}
		if r.Take(event) {
			taken = append(taken, event)
		}
	}
	return taken
}

// Weight is an event's stored size, plus what escaping its text as JSON can add.
func (e *Event) Weight() int {
	weight := e.SizeVT()
	for _, c := range []byte(e.GetText()) {
		if c < ' ' {
			weight += len(`u0000`)
		} else if c == '"' || c == '\\' {
			weight++
		}
	}
	return weight
}
