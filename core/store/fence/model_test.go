package fence

import (
	"context"
	"errors"
	"math/rand/v2"
)

var errUnknown = errors.New("no answer")

// model is one shard of a Table that is as unhelpful as the interface allows. Every
// call lets other writers run before and after it takes effect.
type model struct {
	random *rand.Rand
	// pause hands control to the scheduler.
	pause func()
	// faulty is set while calls may fail.
	faulty bool
	// swallows says whether a deletion also hides later inserts.
	swallows bool

	rows    map[uint64]Row
	deleted map[uint64]bool
	marks   Marks
	// late holds writes that failed and have yet to land.
	late []func()
	// truth is the first row that each position ever held.
	truth map[uint64]Row
}

func (m *model) write(effect func()) error {
	m.pause()
	defer m.pause()
	if !m.faulty || m.random.IntN(5) > 0 {
		effect()
		return nil
	}
	switch m.random.IntN(3) {
	case 0:
		effect()
	case 1:
		m.late = append(m.late, effect)
	}
	return errUnknown
}

func (m *model) read(look func()) error {
	m.pause()
	defer m.pause()
	if m.faulty && m.random.IntN(20) == 0 {
		return errUnknown
	}
	look()
	return nil
}

func (m *model) InsertIfAbsent(_ context.Context, _ int, row Row) ([]byte, error) {
	stored := row.Record
	err := m.write(func() {
		if existing, taken := m.rows[row.Position]; taken {
			stored = existing.Record
			return
		}
		if !m.swallows || !m.deleted[row.Position] {
			m.rows[row.Position] = row
		}
		if _, known := m.truth[row.Position]; !known {
			m.truth[row.Position] = row
		}
	})
	return stored, err
}

func (m *model) ReadSerial(_ context.Context, _ int, position uint64) (found *Row, err error) {
	err = m.read(func() {
		if row, ok := m.rows[position]; ok {
			found = &Row{Position: position, Takeover: row.Takeover}
		}
	})
	return found, err
}

// ReadSpan reads each row at a different moment.
func (m *model) ReadSpan(_ context.Context, _ int, span Span) (rows []Row, err error) {
	for position := span.From; position <= span.Through && err == nil; position++ {
		err = m.read(func() {
			if row, ok := m.rows[position]; ok {
				rows = append(rows, row)
			}
		})
	}
	return rows, err
}

func (m *model) ListSpan(ctx context.Context, shard int, span Span) ([]Row, error) {
	rows, err := m.ReadSpan(ctx, shard, span)
	for i := range rows {
		rows[i].Record = nil
	}
	return rows, err
}

func (m *model) DeleteSpan(_ context.Context, _ int, span Span) error {
	return m.write(func() {
		for position := span.From; position <= span.Through; position++ {
			delete(m.rows, position)
			m.deleted[position] = true
		}
	})
}

func (m *model) Marks(context.Context, int) (marks Marks, err error) {
	err = m.read(func() { marks = m.marks })
	return marks, err
}

func (m *model) RaiseFloor(_ context.Context, _ int, floor uint64) error {
	return m.write(func() { m.marks.Floor = max(m.marks.Floor, floor) })
}

func (m *model) RaiseSwept(_ context.Context, _ int, swept uint64) error {
	return m.write(func() { m.marks.Swept = max(m.marks.Swept, swept) })
}
