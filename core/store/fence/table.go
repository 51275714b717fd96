package fence

import "context"

// Row is one position of a shard's journal.
type Row struct {
	Position uint64
	// Takeover marks the first row of a writer.
	Takeover bool
	Record   []byte
}

// Span is consecutive positions within one segment. Both ends are included.
type Span struct {
	From, Through uint64
}

// Marks are a shard's permanent row. Each starts at zero and only rises.
type Marks struct {
	// Floor is the lowest position that has not been trimmed.
	Floor uint64
	// Swept is the position below which only takeover rows remain.
	Swept uint64
}

// Table is what the fence needs from a database. A read sees every write that
// returned nil before the read began, and all that an earlier read saw. A write that
// returns an error may still take effect, at any later time.
type Table interface {
	// InsertIfAbsent stores row unless its position is taken, and returns the record that
	// is there afterwards. It is linearizable with itself and with ReadSerial.
	InsertIfAbsent(ctx context.Context, shard int, row Row) ([]byte, error)
	// ReadSerial returns the row at position without its record, or nil.
	ReadSerial(ctx context.Context, shard int, position uint64) (*Row, error)
	// ReadSpan returns the rows in span, in order.
	ReadSpan(ctx context.Context, shard int, span Span) ([]Row, error)
	// ListSpan is ReadSpan without the records.
	ListSpan(ctx context.Context, shard int, span Span) ([]Row, error)
	// DeleteSpan deletes the rows in span. It may also swallow later inserts there.
	DeleteSpan(ctx context.Context, shard int, span Span) error
	// Marks returns the shard's marks.
	Marks(ctx context.Context, shard int) (Marks, error)
	// RaiseFloor sets Marks.Floor, unless it is higher already.
	RaiseFloor(ctx context.Context, shard int, floor uint64) error
	// RaiseSwept sets Marks.Swept, unless it is higher already.
	RaiseSwept(ctx context.Context, shard int, swept uint64) error
}

// Segments cuts a journal into stretches of this many positions, which a table keeps
// in one partition each. Paxos orders only one partition, so the segment depends on
// nothing but the position, and the size can never change for a stored journal.
type Segments uint64

// Of returns the whole segment that holds position.
func (size Segments) Of(position uint64) Span {
	from := position - position%uint64(size)
	return Span{From: from, Through: from + uint64(size) - 1}
}
